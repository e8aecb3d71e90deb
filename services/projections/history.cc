#include "services/projections/history.h"

#include "services/projections/timeline.h"
#include "services/projections/trials.h"
#include "services/projections/usage.h"

namespace trainledger::projections {

void add_rows_at_once(const Event& /*event*/, const reduce::Job& job, const reduce::History& history,
                      storage::Commit& commit) {
  add_usage_rows(job, history.archived_usage, commit);
}

void add_rows_at_once(const Event& event, const reduce::Study& study, const reduce::StudyHistory& history,
                      storage::Commit& commit) {
  add_trial_rows(event, study, history.trials, commit);
}

void add_history_rows(const Event& event, const reduce::History& history, storage::HistoryRows& rows) {
  add_timeline_row(event, history.timeline, rows);
}

void add_history_rows(const Event& event, const reduce::StudyHistory& history, storage::HistoryRows& rows) {
  add_timeline_row(event, history.timeline, rows);
}

}  // namespace trainledger::projections
