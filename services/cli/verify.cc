#include "services/maintenance/verify.h"
#include <fmt/core.h>
#include "services/cli/flags.h"
#include "services/cli/inputs.h"
#include "services/cli/terminal.h"
#include "storage/open.h"

namespace trainledger::cli {
namespace {

struct VerifyFlags {
  server::StoreOptions storage;

  void add_to(CLI::App& app) { add_store(app, storage); }
};

int verify(const VerifyFlags& flags) {
  const maintenance::Verification result =
      maintenance::verify(*storage::open(flags.storage.location(), storage::Access::kVerify));
  for (const auto& problem : result.problems) tell("error: " + problem);
  if (!result.problems.empty()) {
    tell("the log itself is whole: `export` it and `import` it into a new store to rebuild the rest");
    return kFailed;
  }
  if (!result.tables_checked)
    tell("note: only the log was checked; the tables are another release's, and `serve` will rebuild them");
  print(fmt::format("ok: {} events, {} jobs{}\n", result.events, result.jobs,
                    result.studies == 0 ? "" : fmt::format(", {} studies", result.studies)));
  return kDone;
}

}  // namespace

Command verify_command() {
  return make_command("verify", "Check a store's integrity, and its state against a fresh replay", "--store ledger.db",
                      verify);
}

}  // namespace trainledger::cli
