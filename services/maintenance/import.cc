#include "services/maintenance/import.h"

#include <fmt/core.h>
#include "services/codec/events.h"
#include "services/codec/export_lines.h"
#include "services/engine/ledger.h"
#include "services/json/utf8.h"
#include "services/maintenance/records.h"
#include "services/model/error.h"
#include "services/model/strings.h"
#include "storage/holes.h"

namespace trainledger::maintenance {

Position import_log(std::istream& input, const std::string& name, storage::Store& store) {
  constexpr Position kEventsPerCommit = 1000;
  engine::Ledger ledger(store);
  storage::Holes holes;
  std::map<Position, int64_t> records_after_holes;
  int64_t count = 0;
  const auto commit = [&] {
    for (const auto& [stream, decision] : ledger.commit()) {
      if (!decision.live) ledger.release(stream);
    }
  };
  for_each_record(input, name, [&](simdjson::dom::element line) {
    LogRecord record = codec::record_in_line(line);
    const Event event = codec::decode_event(record);
    require_order(ledger.head(), event, /*gapless=*/++count == 1);
    if (event.position != ledger.head().position + 1) records_after_holes[event.position] = count;
    holes.pass(event.position, event.position);
    if (const auto* pruned = body_as<LogPruned>(event.body)) {
      holes.explain(*pruned);
      for (const auto& [uid, kind, ns] : pruned->streams) {
        if (ledger.route(uid))
          throw Error(Code::kBadRequest,
                      fmt::format("stream {} is said to be pruned, but has events", shorten(uid, 64)));
      }
    }
    if ((event.position == 1) != (record.type == StoreCreated::kType)) {
      throw Error(Code::kBadRequest, "a log has one store.created event, at position 1");
    }
    ledger.stage(event, std::move(record));
    if (count % kEventsPerCommit == 0) commit();
  });
  if (ledger.head().position == 0) throw Error(Code::kBadRequest, name + ": no events found");
  if (const auto loss = holes.first_loss()) {
    throw Error(Code::kBadRequest, fmt::format("{}:{}: position {} does not follow position {}", name,
                                               records_after_holes[loss->after], loss->after, loss->before));
  }
  commit();
  return count;
}

}  // namespace trainledger::maintenance
