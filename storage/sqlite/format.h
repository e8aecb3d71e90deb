#pragma once

#include "storage/sqlite/connection.h"

// What makes a SQLite file a store: its mark, its version and its checksums.
namespace trainledger::storage::sqlite {

// The store's format version; 0 for an empty database. Throws if it is someone else's, or from a newer release.
int64_t check_format(Connection& connection, const std::string& path);

// Applies each numbered migration that the store lacks, in a transaction of its own.
void migrate(Connection& connection);

// Reads the whole file: SQLite's own structure, then every checksum and position of the log.
void check_integrity(Connection& connection);

}  // namespace trainledger::storage::sqlite
