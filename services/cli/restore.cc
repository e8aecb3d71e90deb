#include <fmt/core.h>
#include "services/cli/flags.h"
#include "services/cli/inputs.h"
#include "services/cli/terminal.h"
#include "services/local/directory.h"
#include "services/local/origin.h"
#include "services/maintenance/rebuild.h"
#include "services/model/strings.h"
#include "storage/attached_files.h"
#include "storage/open.h"

namespace trainledger::cli {
namespace {

struct RestoreFlags {
  server::StoreOptions storage;
  std::string file;

  void add_to(CLI::App& app) {
    app.add_option("file", file, "The backup")->required();
    add_store(app, storage);
    add_data_directory(app, storage);
  }
};

int restore(const RestoreFlags& flags) {
  if (contains(flags.file, "://"))
    throw Error(Code::kBadRequest, "a backup is a file; `backup` makes one of PostgreSQL");
  // A service that only reads the new store could not rebuild its tables.
  storage::copy(flags.file, flags.storage.location(),
                [](storage::Store& store) { maintenance::rebuild_stale_tables(store, {}); });
  storage::extract_files(flags.file, flags.storage.directory(), local::is_output_file);
  local::mark_origin(flags.storage.directory(),
                     engine::origin_of(*storage::open(flags.file, storage::Access::kVerify)));
  print(fmt::format("restored {} into {}\n", flags.file, flags.storage.display_name()));
  return kDone;
}

}  // namespace

Command restore_command() {
  return make_command("restore", "Make a new store from a backup", "monday.db --store new.db", restore);
}

}  // namespace trainledger::cli
