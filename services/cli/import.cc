#include "services/maintenance/import.h"
#include <fmt/core.h>
#include "services/cli/flags.h"
#include "services/cli/inputs.h"
#include "services/cli/terminal.h"
#include "storage/open.h"

namespace trainledger::cli {
namespace {

struct ImportFlags {
  server::StoreOptions storage;
  std::string input = "-";

  void add_to(CLI::App& app) {
    app.add_option("file,-f,--filename", input, "An export; default: stdin");
    add_store(app, storage);
  }
};

int import_log(const ImportFlags& flags) {
  std::ifstream input = open_input(flags.input);
  Position count = 0;
  storage::create(flags.storage.location(), [&](storage::Store& store) {
    count = maintenance::import_log(input, input_name(flags.input), store);
    store.append({.cursors = {{storage::kCopiedCursor, "true"}}});
  });
  print(fmt::format("imported {} events into {}\n", count, flags.storage.display_name()));
  return kDone;
}

}  // namespace

Command import_command() {
  return make_command("import", "Make a new store from an export", "log.jsonl --store new.db", import_log);
}

}  // namespace trainledger::cli
