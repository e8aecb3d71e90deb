#include "services/codec/events.h"
#include "services/json/json.h"
#include "storage/sql/checksum.h"
#include "storage/sql/frames.h"
#include "storage/sql/log_rows.h"
#include "storage/sql/tables.h"

namespace trainledger::storage::sql {
namespace {

// A frame is read whole, so it takes no further event once it has this much.
constexpr size_t kFrameBytes = size_t{128} << 10U;
constexpr size_t kFrameEvents = 512;
// A last frame that is smaller takes in later events, such as those of a finished job's deletion.
constexpr size_t kReopenedBytes = size_t{32} << 10U;

// Saved output stays in plain rows, so that a search of the file can show that it was erased.
constexpr std::string_view kSavedOutputType = OutputSaved::kType;

// The first of them, and no more than one frame takes.
std::vector<LogRecord> unsealed_events(Connection& db, int64_t stream) {
  std::vector<LogRecord> events;
  size_t bytes = 0;
  db.query(event_selection() + " AND stream = ? AND type <> ? ORDER BY position LIMIT ?",
           {stream, kSavedOutputType, int64_t{kFrameEvents}}, [&](const Row& row) {
             bytes += events.emplace_back(event_in(db, row)).body.size();
             return bytes < kFrameBytes;
           });
  return events;
}

FrameWriter reopened_frame(Connection& db, int64_t stream) {
  std::vector<LogRecord> events;
  db.query(std::string(kFrameSelection) + " WHERE stream = ? ORDER BY last_position DESC LIMIT 1", {stream},
           [&](const Row& row) {
             if (row.view(2).size() < kReopenedBytes) add_events_of_frame(db, row, 0, kEnd, events);
             return false;
           });
  FrameWriter frame;
  for (const LogRecord& event : events) frame.add(event);
  if (!events.empty())
    db.run("DELETE FROM frames WHERE stream = ? AND last_position = ?", {stream, frame.last_position()});
  return frame;
}

}  // namespace

// The events of jobs and studies are compressed when they are sealed.
Value stored_body(std::string_view type, std::string_view body) {
  return type == LogPruned::kType || type == ResourceObserved::kType ? Value(Packed{body}) : body;
}

void append_events(Connection& db, const Commit& commit) {
  static const std::string kInsertion =
      std::string("INSERT INTO events VALUES (?, ?, ") + kStreamId + ", ?, ?, ?, ?, ?)";
  if (commit.events.empty()) return;
  require_order(db.integer("SELECT position FROM head"), commit);
  size_t bytes = 0;
  std::set<std::string_view> streams;
  for (const LogRecord& event : commit.events) {
    bytes += event.body.size();
    if (streams.insert(event.stream).second)
      db.run("INSERT INTO streams VALUES (?, ?) ON CONFLICT (uid) DO NOTHING", {event.position, event.stream});
    db.run(kInsertion, {event.position, event.time, event.stream, event.type, event.version, event.actor,
                        stored_body(event.type, event.body), checksum_of(event)});
  }
  db.run("UPDATE head SET position = ?, time = ?, bytes = bytes + ?",
         {commit.events.back().position, commit.events.back().time, static_cast<int64_t>(bytes)});
}

void seal_events(Connection& db, const std::string& stream) {
  const int64_t id = db.integer("SELECT id FROM streams WHERE uid = ?", {stream});
  auto events = unsealed_events(db, id);
  if (events.empty()) return;
  FrameWriter frame = reopened_frame(db, id);
  for (bool has_more = true; has_more;) {
    std::set<int64_t> blocks;
    for (const LogRecord& event : events) {
      frame.add(event);
      blocks.insert(event.position / kBlockPositions);
    }
    db.run("DELETE FROM events WHERE stream = ? AND position <= ? AND type <> ?",
           {id, frame.last_position(), kSavedOutputType});
    db.run("INSERT INTO frames VALUES (?, ?, ?, ?)",
           {id, frame.last_position(), Packed{frame.text()}, checksum({stream, frame.last_position(), frame.text()})});
    for (const int64_t block : blocks)
      db.run("INSERT INTO frame_blocks VALUES (?, ?) ON CONFLICT DO NOTHING", {block, id});
    has_more = (frame.text().size() >= kFrameBytes || events.size() == kFrameEvents) &&
               !(events = unsealed_events(db, id)).empty();
    frame = {};
  }
}

void erase_output(Connection& db, const std::string& stream, Position before) {
  std::vector<LogRecord> saved;
  db.query(event_selection() + " AND stream = " + kStreamId + " AND position < ? AND type = ?",
           {stream, before, kSavedOutputType}, [&](const Row& row) {
             saved.push_back(event_in(db, row));
             return true;
           });
  for (LogRecord& event : saved) {
    const size_t size = event.body.size();
    Json body = parse_json(event.body, "a stored event");
    body.erase("text");
    body.erase("cause");
    event.body = dump(body);
    db.run("UPDATE events SET body = ?, checksum = ? WHERE position = ?",
           {event.body, checksum_of(event), event.position});
    db.run("UPDATE head SET bytes = bytes - ?", {static_cast<int64_t>(size - event.body.size())});
  }
}

void forget_events(Connection& db, const std::string& stream) {
  const int64_t id = db.integer("SELECT id FROM streams WHERE uid = ?", {stream});
  int64_t bytes = 0;
  std::set<int64_t> blocks;
  for (auto page = read_stream(db, LogFormat::kFrames, stream, 0, SIZE_MAX); !page.empty();
       page = read_stream(db, LogFormat::kFrames, stream, page.back().position, SIZE_MAX)) {
    for (const LogRecord& event : page) {
      bytes += std::ssize(event.body);
      blocks.insert(event.position / kBlockPositions);
    }
  }
  db.run("UPDATE head SET bytes = bytes - ?", {bytes});
  for (const int64_t block : blocks) db.run("DELETE FROM frame_blocks WHERE block = ? AND stream = ?", {block, id});
}

}  // namespace trainledger::storage::sql
