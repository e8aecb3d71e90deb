#include "services/projections/history.h"

#include "services/projections/curves.h"
#include "services/projections/timeline.h"
#include "services/projections/trials.h"
#include "services/projections/usage.h"

namespace trainledger::projections {

void add_history_rows(const Event& event, const reduce::Job& job, const reduce::History& history,
                      storage::Commit& commit) {
  add_timeline_row(event, history.timeline, commit);
  add_curve_rows(event, history.points, commit);
  add_usage_rows(job, history.archived_usage, commit);
}

void add_history_rows(const Event& event, const reduce::Study& study, const reduce::StudyHistory& history,
                      storage::Commit& commit) {
  add_timeline_row(event, history.timeline, commit);
  add_trial_rows(event, study, history.trials, commit);
}

}  // namespace trainledger::projections
