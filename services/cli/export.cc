#include "services/cli/flags.h"
#include "services/cli/inputs.h"
#include "services/cli/terminal.h"
#include "services/codec/events.h"
#include "storage/open.h"

namespace trainledger::cli {
namespace {

struct ExportFlags {
  server::StoreOptions storage;
  std::string stream;

  void add_to(CLI::App& app) {
    add_store(app, storage);
    app.add_option("--stream", stream, "Only the events of the job with this UID");
  }
};

int export_log(const ExportFlags& flags) {
  const auto store = storage::open(flags.storage.location(), storage::Access::kRead);

  const Position head = store->head().position;
  if (!flags.stream.empty() && store->stream_events(flags.stream, 0, 1).empty())
    throw Error(Code::kNotFound, "the log has no stream " + flags.stream);
  tell("note: an export is not masked: it holds env values, arguments and output as they were given");
  storage::scan_records(*store, flags.stream, 0, [&](const LogRecord& event) {
    if (event.position <= head) print(codec::export_line(event) + "\n");
    return event.position < head;
  });
  if (!store->stream_events(kStoreStream, head, 1).empty())
    throw Error(
        Code::kConflict,
        "the log was pruned during the export, which is therefore not whole; run it again, or export a `backup`");
  return kDone;
}

}  // namespace

Command export_command() {
  return make_command("export", "Print the log as JSON Lines, with nothing masked", "--store ledger.db > log.jsonl",
                      export_log);
}

}  // namespace trainledger::cli
