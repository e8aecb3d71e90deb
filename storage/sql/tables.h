#pragma once

#include "storage/sql/connection.h"

namespace trainledger::storage::sql {

// The `id` of the stream whose UID is given as a value.
inline constexpr const char* kStreamId = "(SELECT id FROM streams WHERE uid = ?)";

// Every table but `head` and those of `HistoryRows`. One that refers to another comes before it.
enum class TableId {
  kEvents,
  kFrames,
  kFrameBlocks,
  kCursors,
  kRoutes,
  kResources,
  kJobTags,
  kFailures,
  kJobs,
  kStudies,
  kTrials,
  kUsage,
  kTallies,
  kOutput,
  kCode,
  kCodeParts,
  kStreams,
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
  std::string rows_of_stream;  // The condition on the rows that go when a stream is pruned; none if all stay.

  // With a `?` for each column, or `first` for the first.
  std::string insertion(const char* first = "?") const;
};

const std::vector<Table>& all_tables();

// Throws unless the database has each table with its columns, and returns the names of its other tables. `listing`
// selects the names of table and column, in the columns' order.
std::vector<std::string> check_tables(Connection& connection, const char* listing);

}  // namespace trainledger::storage::sql
