#include <fmt/core.h>
#include <boost/icl/interval_set.hpp>
#include "services/codec/events.h"
#include "storage/holes.h"
#include "storage/sql/frames.h"
#include "storage/sql/log_rows.h"

namespace trainledger::storage::sql {
namespace {

using Positions = boost::icl::interval_set<Position>;

// Summed, these compare two sets of rows that come in different orders.
uint64_t digest_of_block(int64_t block, int64_t stream) { return stable_hash(fmt::format("{} {}", block, stream)); }

void check_frames(Connection& db, const std::function<void(const LogRecord&)>& take) {
  uint64_t unlisted = 0;
  std::pair<int64_t, int64_t> last_block;
  db.query(std::string(kFrameSelection) + " ORDER BY stream, last_position", {}, [&](const Row& row) {
    std::vector<LogRecord> events;
    add_events_of_frame(db, row, 0, kEnd, events);
    for (const LogRecord& event : events) {
      take(event);
      const std::pair block(event.position / kBlockPositions, row.integer(4));
      if (std::exchange(last_block, block) != block) unlisted += digest_of_block(block.first, block.second);
    }
    return true;
  });
  db.query("SELECT block, stream FROM frame_blocks", {}, [&](const Row& row) {
    unlisted -= digest_of_block(row.integer(0), row.integer(1));
    return true;
  });
  if (unlisted != 0) db.damaged("a frame is missing, or the table frame_blocks does not list it");
}

}  // namespace

void check_log(Connection& db, LogFormat format) {
  Holes holes;
  Positions present;
  const auto take = [&](const LogRecord& event) {
    if (boost::icl::contains(present, event.position))
      db.damaged(fmt::format("the event at position {} is there twice", event.position));
    present.add(event.position);
    if (event.type == LogPruned::kType) holes.explain(*body_as<LogPruned>(codec::decode_event(event).body));
  };
  db.query(event_selection(format) + " ORDER BY position", {}, [&](const Row& row) {
    take(event_in(db, row));
    return true;
  });
  if (format == LogFormat::kFrames) check_frames(db, take);

  Position last = 0;
  for (const auto& run : present) holes.pass(boost::icl::first(run), last = boost::icl::last(run));
  if (const auto loss = holes.first_loss())
    db.damaged(fmt::format("the event at position {} is missing", loss->position));
  const Position head = db.integer("SELECT position FROM head");
  if (head != last) db.damaged(fmt::format("the log should end at position {}, but ends at {}", head, last));
}

}  // namespace trainledger::storage::sql
