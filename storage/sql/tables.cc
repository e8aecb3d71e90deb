#include "storage/sql/tables.h"

#include <fmt/core.h>
#include <algorithm>
#include <map>
#include <stdexcept>

namespace trainledger::storage::sql {
namespace {

constexpr const char* kOfStream = "stream = ?";
constexpr const char* kOfJob = "job IN (SELECT first_position FROM jobs WHERE stream = ?)";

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
               {"stream"},
               {"type"},
               {"version", kInteger},
               {"actor"},
               {"body", kEventBody},
               {"checksum", kInteger}},
              kOfStream};
    case TableId::kCursors:
      return {"cursors", {{"name"}, {"value"}}};
    case TableId::kSnapshots:
      return {"snapshots",
              {{"stream"}, {"position", kInteger}, {"reducer_version", kInteger}, {"state"}, {"checksum", kInteger}},
              kOfStream};
    case TableId::kRoutes:
      return {"routes",
              {{"uid"}, {"stream"}, {"kind"}, {"namespace"}, {"version", kInteger}, {"gone", kInteger}},
              "stream = ? AND uid <> stream"};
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
    case TableId::kTimeline:
      return {"timeline", {{"stream"}, {"position", kInteger}, {"entries", kPacked}}, kOfStream, /*only_grows=*/true};
    case TableId::kCurves:
      return {"curves",
              {{"stream"}, {"name"}, {"source"}, {"position", kInteger}, {"points"}},
              kOfStream,
              /*only_grows=*/true};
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
    case TableId::kCount:
      break;
  }
  throw std::logic_error("there is no such table");
}

}  // namespace

std::string Table::insertion() const {
  std::string sql = fmt::format("INSERT INTO {} VALUES (?", name);
  for (size_t i = 1; i < columns.size(); ++i) sql += ", ?";
  return sql + ")";
}

const std::vector<Table>& all_tables() {
  static const std::vector<Table> kTables = [] {
    std::vector<Table> tables;
    tables.reserve(static_cast<size_t>(TableId::kCount));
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
