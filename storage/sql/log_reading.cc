#include <fmt/core.h>
#include "storage/sql/frames.h"
#include "storage/sql/log_rows.h"

namespace trainledger::storage::sql {
namespace {

constexpr size_t kStreamPageBytes = size_t{256} << 10U;
constexpr size_t kLogPageBytes = size_t{4} << 20U;
constexpr size_t kMostPositionsAtOnce = 8192;

// Of each stream in some blocks: the frames that end within a range of positions, and the one after those.
const std::string& frames_in_blocks() {
  static const std::string kSelection =
      std::string(kFrameSelection) +
      " JOIN (SELECT DISTINCT stream AS listed FROM frame_blocks WHERE block BETWEEN ? AND ?) AS blocks ON listed = "
      "stream"
      " AND last_position > ? AND last_position <= coalesce("
      "(SELECT min(last_position) FROM frames AS later WHERE later.stream = listed AND later.last_position >= ?), "
      "(SELECT max(last_position) FROM frames AS earlier WHERE earlier.stream = listed), ?)";
  return kSelection;
}

// The first of the events that it is given, in order and each once.
class Page {
 public:
  Page(size_t limit, size_t bytes) : limit_(limit), most_bytes_(bytes) {}

  void add_rows(Connection& db, const std::string& selection, std::vector<Value> values) {
    values.insert(values.end(), {until, static_cast<int64_t>(std::min<size_t>(limit_, INT32_MAX))});
    db.query(selection + " AND position <= ? ORDER BY position LIMIT ?", values, [&](const Row& row) {
      bytes_ += events_.emplace_back(event_in(db, row)).body.size();
      return bytes_ < most_bytes_;
    });
    trim();
  }

  void add_frame(const Connection& db, const Row& row, Position after, Position last) {
    const size_t first = events_.size();
    add_events_of_frame(db, row, after, std::min(last, until), events_);
    for (size_t i = first; i < events_.size(); ++i) bytes_ += events_[i].body.size();
    if (bytes_ > 2 * most_bytes_) trim();
  }

  // Keeps what fits, and lowers `until` if that is all that can.
  void trim() {
    if (!std::ranges::is_sorted(events_, {}, &LogRecord::position))
      std::ranges::sort(events_, {}, &LogRecord::position);
    events_.erase(std::ranges::unique(events_, {}, &LogRecord::position).begin(), events_.end());
    size_t count = 0;
    for (bytes_ = 0; count < events_.size() && count < limit_ && bytes_ < most_bytes_;)
      bytes_ += events_[count++].body.size();
    events_.resize(count);
    if (count == limit_ || bytes_ >= most_bytes_) until = count == 0 ? 0 : events_.back().position;
  }

  std::vector<LogRecord> take() { return std::move(events_); }

  Position until = kEnd;  // No later event can be in it.

 private:
  size_t limit_;
  size_t most_bytes_;
  size_t bytes_ = 0;
  std::vector<LogRecord> events_;
};

}  // namespace

// Events only ever move from rows into frames. So with the rows read first, none is missed that was there before.
std::vector<LogRecord> read_log(Connection& db, LogFormat format, Position after, size_t limit) {
  Page page(limit, kLogPageBytes);
  page.until = db.integer("SELECT position FROM head");
  if (page.until <= after) return {};
  page.add_rows(db, event_selection(format) + " AND position > ?", {after});
  // Each round reads whole frames for a part of their events, so it takes as many blocks as are likely to be wanted.
  const auto blocks = static_cast<Position>(std::min(limit, kMostPositionsAtOnce)) / kBlockPositions + 1;
  while (format == LogFormat::kFrames && after < page.until) {
    const int64_t block = db.integer("SELECT coalesce(min(block), -1) FROM frame_blocks WHERE block >= ?",
                                     {(after + 1) / kBlockPositions});
    if (block < 0 || block * kBlockPositions > page.until) break;
    const Position last = std::min((block + blocks) * kBlockPositions - 1, page.until);
    db.query(frames_in_blocks(), {block, last / kBlockPositions, after, last, after}, [&](const Row& row) {
      page.add_frame(db, row, after, last);
      return true;
    });
    page.trim();
    after = last;
  }
  return page.take();
}

std::vector<LogRecord> read_stream(Connection& db, LogFormat format, const std::string& stream, Position after,
                                   size_t limit) {
  Page page(limit, kStreamPageBytes);
  if (format == LogFormat::kRows) {
    page.add_rows(db, event_selection(format) + " AND uid = ? AND position > ?", {stream, after});
    return page.take();
  }
  int64_t id = 0;
  db.query("SELECT id, (SELECT position FROM head) FROM streams WHERE uid = ?", {stream}, [&](const Row& row) {
    id = row.integer(0);
    page.until = row.integer(1);
    return false;
  });
  if (id == 0 || page.until <= after) return {};
  page.add_rows(db, event_selection() + " AND stream = ? AND position > ?", {id, after});
  // A few at a time, since PostgreSQL sends all that is asked for.
  constexpr int64_t kFramesAtOnce = 2;
  for (int64_t read = kFramesAtOnce; read == kFramesAtOnce && after < page.until;) {
    read = 0;
    db.query(std::string(kFrameSelection) + " WHERE stream = ? AND last_position > ? ORDER BY last_position LIMIT ?",
             {id, after, kFramesAtOnce}, [&](const Row& row) {
               ++read;
               page.add_frame(db, row, after, page.until);
               page.trim();
               return (after = row.integer(1)) < page.until;
             });
  }
  return page.take();
}

}  // namespace trainledger::storage::sql
