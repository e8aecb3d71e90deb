#include "storage/sql/tables.h"

#include <fmt/core.h>
#include <algorithm>
#include <map>
#include <stdexcept>
#include "storage/history_rows.h"

namespace trainledger::storage::sql {
namespace {

constexpr const char* kOfStream = "stream = ?";
constexpr const char* kOfJob = "job IN (SELECT first_position FROM jobs WHERE stream = ?)";

std::string of_stream_id() { return std::string("stream = ") + kStreamId; }

template <class Row>
Table describe(std::vector<Row> HistoryRows::* /*table*/) {
  Table table{Row::kTable, {{"stream", ColumnType::kInteger}, {"position", ColumnType::kInteger}}, of_stream_id()};
  const Row row;
  Row::columns(row, [&]<class T>(const char* name, const T& /*value*/, Keeping keeping = Keeping::kPlain) {
    table.columns.push_back({name, std::is_integral_v<T>         ? ColumnType::kInteger
                                   : keeping == Keeping::kPacked ? ColumnType::kPacked
                                                                 : ColumnType::kText});
  });
  return table;
}

Table describe(TableId id) {
  using enum ColumnType;
  const std::vector<Column> of_job = {{"first_position", kInteger},
                                      {"stream"},
                                      {"created_at", kInteger},
                                      {"kind"},
                                      {"namespace"},
                                      {"name"},
                                      {"phase"},
                                      {"runtime"},
                                      {"deleted", kInteger},
                                      {"live", kInteger},
                                      {"labels"},
                                      {"view", kPacked},
                                      {"changed_at", kInteger}};
  switch (id) {
    case TableId::kEvents:
      return {"events",
              {{"position", kInteger},
               {"time", kInteger},
               {"stream", kInteger},
               {"type"},
               {"version", kInteger},
               {"actor"},
               {"body", kEventBody},
               {"checksum", kInteger}},
              of_stream_id()};
    case TableId::kCursors:
      return {"cursors", {{"name"}, {"value"}}};
    case TableId::kFrames:
      return {"frames",
              {{"stream", kInteger}, {"last_position", kInteger}, {"events", kPacked}, {"checksum", kInteger}},
              of_stream_id()};
    case TableId::kFrameBlocks:
      return {"frame_blocks", {{"block", kInteger}, {"stream", kInteger}}};  // Pruned by the events' positions.
    case TableId::kStreams:
      return {"streams", {{"id", kInteger}, {"uid"}}, "uid = ?"};
    case TableId::kRoutes:
      return {"routes",
              {{"uid"}, {"stream", kInteger}, {"kind"}, {"namespace"}, {"version", kInteger}, {"gone", kInteger}},
              "stream > 0 AND " + of_stream_id()};
    case TableId::kResources:
      return {"resources", {{"key"}, {"object"}}};
    case TableId::kJobTags:
      return {"job_tags", {{"tag"}, {"job_created_at", kInteger}, {"job", kInteger}}, kOfJob};
    case TableId::kFailures:
      return {"failures",
              {{"job", kInteger}, {"attempt", kInteger}, {"node"}, {"class"}, {"reason"}, {"time", kInteger}},
              kOfJob};
    case TableId::kJobs:
      return {"jobs", of_job, kOfStream};
    case TableId::kStudies:
      return {"studies", of_job, kOfStream};
    case TableId::kTrials:
      return {"trials", {{"study"}, {"number", kInteger}, {"name"}, {"position", kInteger}, {"view"}}, "study = ?"};
    case TableId::kUsage:
      return {"usage",
              {{"stream"},
               {"attempt", kInteger},
               {"namespace"},
               {"kind"},
               {"created_at", kInteger},
               {"began", kInteger},
               {"ended", kInteger},
               {"record"}}};
    case TableId::kTallies:
      return {"tallies", {{"key"}, {"value", kInteger}}};
    case TableId::kOutput:
      return {"output",
              {{"stream", kInteger},
               {"pod"},
               {"container"},
               {"start", kInteger},
               {"size", kInteger},
               {"ended", kInteger},
               {"cursor"},
               {"lines", kPacked}},
              of_stream_id()};
    case TableId::kCode:
      return {"code", {{"namespace"}, {"digest"}, {"content", kPacked}}};
    case TableId::kCodeParts:
      return {"code_parts", {{"namespace"}, {"snapshot"}, {"digest"}}};
    case TableId::kCount:
      break;
  }
  throw std::logic_error("there is no such table");
}

}  // namespace

std::string Table::insertion(const char* first) const {
  std::string sql = fmt::format("INSERT INTO {} VALUES ({}", name, first);
  for (size_t i = 1; i < columns.size(); ++i) sql += ", ?";
  return sql + ")";
}

const std::vector<Table>& all_tables() {
  static const std::vector<Table> kTables = [] {
    std::vector<Table> tables;
    HistoryRows::for_each_table([&](auto table) { tables.push_back(describe(table)); });
    for (int id = 0; id < static_cast<int>(TableId::kCount); ++id) tables.push_back(describe(static_cast<TableId>(id)));
    return tables;
  }();
  return kTables;
}

std::vector<std::string> check_tables(Connection& connection, const char* listing) {
  std::map<std::string, std::vector<std::string>> present;
  connection.query(listing, {}, [&](const Row& row) {
    present[row.text(0)].push_back(row.text(1));
    return true;
  });
  for (const Table& table : all_tables()) {
    const auto columns = present.extract(table.name);
    if (!columns || !std::ranges::equal(columns.mapped(), table.columns, {}, {}, &Column::name))
      connection.damaged(fmt::format("its table {} is missing or has other columns", table.name));
  }
  std::vector<std::string> others;
  others.reserve(present.size());
  for (const auto& [name, columns] : present) others.push_back(name);
  return others;
}

}  // namespace trainledger::storage::sql
