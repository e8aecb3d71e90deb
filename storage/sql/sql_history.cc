#include <fmt/core.h>
#include "storage/sql/sql_store.h"
#include "storage/sql/tables.h"

// Reading the tables of `HistoryRows`.
namespace trainledger::storage::sql {

// A snapshot only saves time, so one that fails its checksum is passed over.
std::optional<Snapshot> SqlStore::snapshot(const std::string& stream, int64_t reducer_version, Moment moment) const {
  static const std::string kSelection = fmt::format(
      "SELECT * FROM snapshots WHERE stream = {} AND position <= ? AND time <= ? AND reducer_version = ? ORDER BY "
      "position DESC LIMIT 1",
      kStreamId);
  for (std::optional<Snapshot> found;; moment.position = std::exchange(found, std::nullopt)->position - 1) {
    reader()->query(kSelection, {stream, moment.position, moment.time, reducer_version}, [&](const Row& row) {
      found = history_row<Snapshot>(stream, row);
      return false;
    });
    if (!found || found->checksum == found->sum()) return found;
  }
}

std::vector<Position> SqlStore::snapshot_positions(const std::string& stream) const {
  std::vector<Position> positions;
  reader()->query(fmt::format("SELECT position FROM snapshots WHERE stream = {} ORDER BY position", kStreamId),
                  {stream}, [&](const Row& row) {
                    positions.push_back(row.integer(0));
                    return true;
                  });
  return positions;
}

void SqlStore::history(const char* table, const std::string& stream, Position until,
                       const std::function<void(const Row&)>& visit) const {
  reader()->query(fmt::format("SELECT * FROM {} WHERE stream = {} AND position <= ?", table, kStreamId),
                  {stream, until}, [&](const Row& row) {
                    visit(row);
                    return true;
                  });
}

std::vector<CurveRow> SqlStore::curves(const CurveQuery& query) const {
  constexpr size_t kPageBytes = size_t{256} << 10U;
  size_t bytes = 0;
  std::vector<CurveRow> page;
  reader()->query(fmt::format("SELECT * FROM curves WHERE stream = {} AND level = ? AND name = ? AND source = ? AND "
                              "position > ? AND position <= ? ORDER BY position {}",
                              kStreamId, query.only_last ? "DESC LIMIT 1" : "LIMIT 64"),
                  {query.stream, query.level, query.curve.metric, query.curve.source, query.after, query.until},
                  [&](const Row& row) {
                    bytes += page.emplace_back(history_row<CurveRow>(query.stream, row)).points.size();
                    return bytes < kPageBytes;
                  });
  return page;
}

// Two questions, because SQLite walks all of a curve's rows for a comparison of the pair.
std::optional<CurveName> SqlStore::next_curve(const CurveQuery& query) const {
  std::optional<CurveName> found;
  const auto ask = [&](const char* condition, std::vector<Value> values) {
    values.insert(values.end(), {query.stream, query.level, query.until});
    reader()->query(fmt::format("SELECT name, source FROM curves WHERE {} AND stream = {} AND level = ? AND position "
                                "<= ? ORDER BY name, source LIMIT 1",
                                condition, kStreamId),
                    values, [&](const Row& row) {
                      found = {row.text(0), row.text(1)};
                      return false;
                    });
  };
  ask("name = ? AND source > ?", {query.curve.metric, query.curve.source});
  if (!found) ask("name > ?", {query.curve.metric});
  return found;
}

}  // namespace trainledger::storage::sql
