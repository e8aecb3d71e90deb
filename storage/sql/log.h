#pragma once

#include "storage/sql/connection.h"
#include "storage/store.h"

// The log in its tables: new events as rows, and the others in frames.
namespace trainledger::storage::sql {

// A store that is only read is not migrated. Before frames, every event was a row that named its stream by UID.
enum class LogFormat { kRows, kFrames };

// As the functions of `Store`. A writer may seal events meanwhile.
std::vector<LogRecord> read_log(Connection& db, LogFormat format, Position after, size_t limit);
std::vector<LogRecord> read_stream(Connection& db, LogFormat format, const std::string& stream, Position after,
                                   size_t limit);

// Reads the whole log, which must stand still: every checksum, and every position that was not pruned.
void check_log(Connection& db, LogFormat format);

// The rest is within a transaction that writes.
void append_events(Connection& db, const Commit& commit);
void seal_events(Connection& db, const std::string& stream);
void erase_output(Connection& db, const std::string& stream, Position before);
// What the log keeps about a stream's events, before the events themselves are deleted.
void forget_events(Connection& db, const std::string& stream);

Value stored_body(std::string_view type, std::string_view body);

}  // namespace trainledger::storage::sql
