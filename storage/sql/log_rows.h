#pragma once

#include "services/model/event.h"
#include "storage/sql/connection.h"

// Events as rows, with their checksums.
namespace trainledger::storage::sql {

int64_t checksum(std::initializer_list<Value> columns);

inline constexpr const char* kEventColumns = "position, time, stream, type, version, actor, body, checksum";

// From a row of kEventColumns. Throws if its checksum is wrong.
LogRecord read_event_row(const Connection& connection, const Row& row);

// Reads the whole log, which must stand still: every checksum, and every position that was not pruned.
void check_log(Connection& connection);

}  // namespace trainledger::storage::sql
