#pragma once

#include "services/reduce/study_reduce.h"
#include "storage/store.h"

namespace trainledger::projections {

// The rows that one event adds, whatever becomes of its job or study afterwards. These go with the event's own commit.
void add_rows_at_once(const Event& event, const reduce::Job& job, const reduce::History& history,
                      storage::Commit& commit);
void add_rows_at_once(const Event& event, const reduce::Study& study, const reduce::StudyHistory& history,
                      storage::Commit& commit);

// These wait for the next snapshot.
void add_history_rows(const Event& event, const reduce::History& history, storage::HistoryRows& rows);
void add_history_rows(const Event& event, const reduce::StudyHistory& history, storage::HistoryRows& rows);

}  // namespace trainledger::projections
