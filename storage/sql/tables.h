#pragma once

#include "storage/sql/connection.h"

namespace trainledger::storage::sql {

// Every table but `head`. One that refers to another comes before it.
enum class TableId {
  kEvents,
  kCursors,
  kSnapshots,
  kRoutes,
  kResources,
  kJobTags,
  kFailures,
  kJobs,
  kStudies,
  kTimeline,
  kCurves,
  kTrials,
  kUsage,
  kTallies,
  kCount
};

enum class ColumnType { kText, kInteger, kPacked, kEventBody };

struct Column {
  const char* name;
  ColumnType type = ColumnType::kText;
};

// All that a backup, a pruning, a rebuild and the check of a migration know of a table.
struct Table {
  const char* name;
  std::vector<Column> columns;
  const char* rows_of_stream = nullptr;  // The condition on the rows that go when a stream is pruned; none if all stay.
  bool only_grows = false;               // Its rows are never replaced, so a rebuild must clear them.

  // With a `?` for each column.
  std::string insertion() const;
};

const std::vector<Table>& all_tables();

// Throws unless the database has each table with its columns, and returns the names of its other tables. `listing`
// selects the names of table and column, in the columns' order.
std::vector<std::string> check_tables(Connection& connection, const char* listing);

}  // namespace trainledger::storage::sql
