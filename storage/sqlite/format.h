#pragma once

#include "services/model/event.h"
#include "storage/sqlite/connection.h"

// What makes a SQLite file a store: its mark, its version and its checksums.
namespace trainledger::storage::sqlite {

// The store's format version; 0 for an empty database. Throws if it is someone else's, or from a newer release.
int64_t check_format(Connection& connection, const std::string& path);

// Applies each numbered migration that the store lacks, in a transaction of its own.
void migrate(Connection& connection);

// Reads the whole file: SQLite's own structure, then every checksum and position of the log.
void check_integrity(Connection& connection);

int64_t checksum(std::initializer_list<Value> columns);

inline constexpr const char* kEventColumns = "position, time, stream, type, version, actor, body, checksum";

// From a row of kEventColumns. Throws if its checksum is wrong.
Event read_event_row(const Connection& connection, const Row& row);

}  // namespace trainledger::storage::sqlite
