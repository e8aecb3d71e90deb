#pragma once

#include "storage/sql/sql_store.h"
#include "storage/sqlite/connection.h"

// What makes a SQLite file a store: its mark, its version and its checksums.
namespace trainledger::storage::sqlite {

inline constexpr sql::Dialect kDialect{.begin_snapshot = "BEGIN", .scope_entries = "json_each(?)"};

inline constexpr const char* kColumnListing =
    "SELECT tables.name, columns.name FROM sqlite_master AS tables, pragma_table_info(tables.name) AS columns "
    "WHERE tables.type = 'table' AND tables.name NOT LIKE 'sqlite_%' ORDER BY 1, columns.cid";

// The store's format version; 0 for an empty database. Throws if it is someone else's, or from a newer release.
int64_t check_format(Connection& connection, const std::string& path);

sql::LogFormat log_format_of(Connection& connection);

// Applies each numbered migration that the store lacks, in a transaction of its own.
void migrate(Connection& connection);

// Reads the whole file: SQLite's own structure, then every checksum and position of the log.
void check_integrity(Connection& connection);

}  // namespace trainledger::storage::sqlite
