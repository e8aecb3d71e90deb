#include "storage/sql/sql_output.h"

#include <fmt/core.h>
#include <algorithm>
#include <utility>
#include "storage/sql/sql_store.h"
#include "storage/sql/tables.h"

namespace trainledger::storage::sql {
namespace {

// Short rows are joined up to this size, so that they compress well.
constexpr int64_t kRowBytes = int64_t{64} << 10U;
constexpr size_t kMostShortRows = 32;
// What an old job keeps when the store is over its budget.
constexpr int64_t kOldJobBytes = int64_t{256} << 10U;

struct Span {
  int64_t start = 0;
  int64_t size = 0;
};

void add_rows(Connection& db, int64_t stream, const OutputPiece& piece, int64_t row_bytes) {
  std::vector<Span> short_rows;  // The last first.
  int64_t start = -1, bytes = std::ssize(piece.lines);
  db.query(
      "SELECT start, size FROM output WHERE stream = ? AND pod = ? AND container = ? ORDER BY start DESC LIMIT 32",
      {stream, piece.pod, piece.container}, [&](const Row& row) {
        const Span span{row.integer(0), row.integer(1)};
        if (start < 0) start = span.start + span.size;
        if (span.size >= row_bytes / 2 || (!short_rows.empty() && span.start + span.size != short_rows.back().start))
          return false;
        short_rows.push_back(span);
        bytes += span.size;
        return true;
      });
  start = std::max<int64_t>(start, 0);
  std::string lines;
  if (!short_rows.empty() &&
      (piece.ended || bytes >= row_bytes || short_rows.size() >= kMostShortRows || short_rows.front().size == 0)) {
    start = short_rows.back().start;
    const std::vector<Value> joined = {stream, piece.pod, piece.container, start};
    db.query("SELECT lines FROM output WHERE stream = ? AND pod = ? AND container = ? AND start >= ? ORDER BY start",
             joined, [&](const Row& row) {
               lines += row.view(0);
               return true;
             });
    db.run("DELETE FROM output WHERE stream = ? AND pod = ? AND container = ? AND start >= ?", joined);
  }
  lines += piece.lines;
  std::string_view rest = lines;
  do {
    const std::string_view row = rest.substr(0, std::min(rest.find('\n', row_bytes), rest.size() - 1) + 1);
    db.run(
        "INSERT INTO output VALUES (?, ?, ?, ?, ?, ?, ?, ?)",
        {stream, piece.pod, piece.container, start, std::ssize(row), int64_t{piece.ended}, piece.cursor, Packed{row}});
    start += std::ssize(row);
    rest.remove_prefix(row.size());
  } while (!rest.empty());
}

// Keeps the whole lines of the row's later half, and returns how many bytes went.
int64_t halve(Connection& db, const std::vector<Value>& key, Span& span) {
  std::string lines;
  db.query("SELECT lines FROM output WHERE stream = ? AND pod = ? AND container = ? AND start = ?", key,
           [&](const Row& row) {
             lines = row.text(0);
             return true;
           });
  lines.erase(0, std::min(lines.find('\n', lines.size() / 2), lines.size() - 1) + 1);
  const int64_t freed = span.size - std::ssize(lines);
  span = {span.start + freed, std::ssize(lines)};
  std::vector<Value> values = {span.start, span.size, Packed{lines}};
  values.insert(values.end(), key.begin(), key.end());
  db.run(
      "UPDATE output SET start = ?, size = ?, lines = ? WHERE stream = ? AND pod = ? AND container = ? AND start = ?",
      values);
  return freed;
}

// The largest container gives up a row after its first quarter, until the job fits. Returns what is left.
int64_t cut_job(Connection& db, int64_t stream, int64_t budget) {
  struct Container {
    std::string pod, name;
    std::vector<Span> rows;
    int64_t size = 0;
  };
  std::vector<Container> containers;
  int64_t total = 0;
  db.query("SELECT pod, container, start, size FROM output WHERE stream = ? ORDER BY pod, container, start", {stream},
           [&](const Row& row) {
             if (containers.empty() || containers.back().pod != row.view(0) || containers.back().name != row.view(1))
               containers.push_back({row.text(0), row.text(1)});
             containers.back().rows.push_back({row.integer(2), row.integer(3)});
             containers.back().size += row.integer(3);
             total += row.integer(3);
             return true;
           });
  // A container's last row is shortened only when no other has more than one.
  const auto is_lesser = [](const Container& one, const Container& other) {
    return std::pair(one.rows.size() > 1, one.size) < std::pair(other.rows.size() > 1, other.size);
  };
  for (std::ranges::make_heap(containers, is_lesser); total > budget; std::ranges::push_heap(containers, is_lesser)) {
    std::ranges::pop_heap(containers, is_lesser);
    Container& largest = containers.back();
    auto row = largest.rows.begin();
    const int64_t head = std::min(largest.size, budget) / 4;
    while (largest.rows.end() - row > 2 && row->start < head &&
           (row == largest.rows.begin() || row[-1].start + row[-1].size == row->start))
      ++row;
    const std::vector<Value> key = {stream, largest.pod, largest.name, row->start};
    int64_t freed = row->size;
    if (largest.rows.size() > 1) {
      db.run("DELETE FROM output WHERE stream = ? AND pod = ? AND container = ? AND start = ?", key);
      largest.rows.erase(row);
    } else {
      freed = halve(db, key, *row);
    }
    largest.size -= freed;
    total -= freed;
  }
  return total;
}

void cut_store(Connection& db, int64_t budget) {
  std::vector<std::pair<int64_t, int64_t>> jobs;  // The oldest first, with their sizes.
  int64_t total = 0, least = 0;
  const int64_t old_job = std::min(kOldJobBytes, budget / 8);
  db.query("SELECT stream, CAST(sum(size) AS BIGINT) FROM output GROUP BY stream ORDER BY stream", {},
           [&](const Row& row) {
             total += jobs.emplace_back(row.integer(0), row.integer(1)).second;
             least += std::min(row.integer(1), old_job);
             return true;
           });
  for (auto job = jobs.begin(); job != jobs.end() && total > budget; ++job) {
    const auto [stream, size] = *job;
    // What old jobs keep may take half of the budget. Beyond that the oldest lose all.
    if (least > budget / 2) {
      db.run("DELETE FROM output WHERE stream = ?", {stream});
      least -= std::min(size, old_job);
      total -= size;
    } else if (size > old_job) {
      total -= size - cut_job(db, stream, std::max(old_job, size - (total - budget)));
    }
  }
}

}  // namespace

void OutputWriting::append(Connection& db, const OutputPiece& piece) {
  constexpr int64_t kChecksPerBudget = 16;
  const int64_t stream = db.integer("SELECT id FROM streams WHERE uid = ?", {piece.stream});
  if (stream == 0) return;
  const int64_t job_budget = std::min(piece.budget.job, piece.budget.store);
  add_rows(db, stream, piece, std::min(kRowBytes, job_budget / kChecksPerBudget));
  grown_.insert(stream);
  bytes_since_jobs_ += std::ssize(piece.lines);
  bytes_since_store_ += std::ssize(piece.lines);
  if (bytes_since_jobs_ >= job_budget / kChecksPerBudget) {
    for (const int64_t grown : std::exchange(grown_, {})) cut_job(db, grown, job_budget);
    bytes_since_jobs_ = 0;
  }
  if (bytes_since_store_ >= piece.budget.store / kChecksPerBudget) {
    cut_store(db, piece.budget.store);
    bytes_since_store_ = 0;
  }
}

void delete_output(Connection& db, const std::string& stream) {
  db.run(fmt::format("DELETE FROM output WHERE stream = {}", kStreamId), {stream});
}

std::optional<OutputRow> SqlStore::output(const OutputQuery& query) const {
  static const std::string kOfContainer =
      fmt::format("FROM output WHERE stream = {} AND pod = ? AND container = ?", kStreamId);
  static const std::string kSelection = "SELECT start, lines, cursor, ended " + kOfContainer;
  static const std::string kBefore = kSelection + " AND start < ? ORDER BY start DESC LIMIT 1";
  static const std::string kAfter = kSelection + " AND start > ? ORDER BY start LIMIT 1";
  if (log_format != LogFormat::kFrames) return std::nullopt;
  std::optional<OutputRow> found;
  const auto select = [&](const std::string& sql, int64_t offset) {
    found.reset();
    reader()->query(sql, {query.stream, query.pod, query.container, offset}, [&](const Row& row) {
      found = {row.integer(0), row.text(1), row.text(2), row.integer(3) != 0};
      return true;
    });
  };
  select(kBefore, query.offset + (query.backwards ? 0 : 1));
  if (!query.backwards && (!found || found->end() <= query.offset)) select(kAfter, query.offset);
  return found;
}

}  // namespace trainledger::storage::sql
