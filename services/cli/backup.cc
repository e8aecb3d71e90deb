#include <fmt/core.h>
#include "services/cli/flags.h"
#include "services/cli/inputs.h"
#include "services/cli/terminal.h"
#include "services/local/directory.h"
#include "services/model/strings.h"
#include "storage/open.h"

namespace trainledger::cli {
namespace {

struct BackupFlags {
  server::StoreOptions storage;
  std::string file;

  void add_to(CLI::App& app) {
    app.add_option("file", file, "The file to make")->required();
    add_store(app, storage);
    add_data_directory(app, storage);
  }
};

int backup(const BackupFlags& flags) {
  if (contains(flags.file, "://"))
    throw Error(Code::kBadRequest, "a backup is a file; `restore` copies one into PostgreSQL");
  const system::Path directory = flags.storage.directory();
  storage::back_up(flags.storage.location(), flags.file, directory, local::output_files(directory));
  print(fmt::format("backed up {} to {}\n", flags.storage.display_name(), flags.file));
  return kDone;
}

}  // namespace

Command backup_command() {
  return make_command("backup", "Copy a store, also one that is in use, and its local output into a new file",
                      "monday.db --store ledger.db", backup);
}

}  // namespace trainledger::cli
