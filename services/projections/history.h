#pragma once

#include "services/reduce/study_reduce.h"
#include "storage/store.h"

namespace trainledger::projections {

// The rows that one event adds, whatever becomes of its job or study afterwards.
void add_history_rows(const Event& event, const reduce::Job& job, const reduce::History& history,
                      storage::Commit& commit);
void add_history_rows(const Event& event, const reduce::Study& study, const reduce::StudyHistory& history,
                      storage::Commit& commit);

}  // namespace trainledger::projections
