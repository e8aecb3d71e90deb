#include "services/cli/flags.h"
#include "services/cli/terminal.h"
#include "services/server/presence.h"

namespace trainledger::cli {
namespace {

struct StartFlags {
  server::StoreOptions storage;

  void add_to(CLI::App& app) { add_store(app, storage); }
};

int start(const StartFlags& flags) {
  print(server::Hold(flags.storage).service().url + "\n");
  return kDone;
}

}  // namespace

Command start_command() {
  return make_command("start", "Print the URL of a store's local service, which is started on demand",
                      "--store ledger.db", start);
}

}  // namespace trainledger::cli
