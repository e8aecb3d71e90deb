#include "storage/sql/log_rows.h"

#include <fmt/core.h>
#include "services/codec/events.h"
#include "storage/sql/checksum.h"
#include "storage/sql/frames.h"

namespace trainledger::storage::sql {

const std::string& event_selection(LogFormat format) {
  static const std::string kColumns = "SELECT position, time, uid, type, version, actor, body, checksum FROM ";
  // The cross join keeps SQLite from walking the streams.
  static const std::string kOfFrames = kColumns + "events CROSS JOIN streams WHERE id = stream";
  static const std::string kOfRows = kColumns + "(SELECT *, stream AS uid FROM events) AS events WHERE 1 = 1";
  return format == LogFormat::kFrames ? kOfFrames : kOfRows;
}

LogRecord event_in(const Connection& db, const Row& row) {
  LogRecord event{row.integer(0), row.integer(1), row.text(2), row.text(3), row.integer(4), row.text(5), row.text(6)};
  if (checksum_of(event) != row.integer(7))
    db.damaged(fmt::format("the event at position {} does not match its checksum", event.position));
  codec::stream_kind_of(event.type, event.version);
  return event;
}

void add_events_of_frame(const Connection& db, const Row& row, Position after, Position until,
                         std::vector<LogRecord>& events) {
  const size_t first = events.size();
  if (checksum({row.view(0), row.integer(1), row.view(2)}) != row.integer(3) ||
      !read_frame(row.view(2), row.view(0), after, until, events))
    db.damaged(fmt::format("the frame of {} that ends at position {} does not match its checksum", row.view(0),
                           row.integer(1)));
  for (size_t i = first; i < events.size(); ++i) codec::stream_kind_of(events[i].type, events[i].version);
}

}  // namespace trainledger::storage::sql
