#pragma once

#include "storage/sql/log.h"

// The rows of the tables `events` and `frames`. Private to the log.
namespace trainledger::storage::sql {

// A statement that selects events, to which " AND" and further conditions are added.
const std::string& event_selection(LogFormat format = LogFormat::kFrames);
// Throws if its checksum is wrong.
LogRecord event_in(const Connection& db, const Row& row);

inline constexpr const char* kFrameSelection =
    "SELECT uid, last_position, events, checksum, id FROM frames JOIN streams ON id = stream";
// Adds its events with positions in (after, until]. Throws if its checksum is wrong.
void add_events_of_frame(const Connection& db, const Row& row, Position after, Position until,
                         std::vector<LogRecord>& events);

}  // namespace trainledger::storage::sql
