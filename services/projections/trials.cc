#include "services/projections/trials.h"

#include "services/codec/codec.h"
#include "services/reduce/study_summary.h"

namespace trainledger::projections {

void add_trial_rows(const Event& event, const reduce::Study& study, const std::vector<Trial>& changed,
                    storage::Commit& commit) {
  for (const Trial& trial : changed) {
    // Of the changes that follow one another, only the last is written.
    if (!commit.trials.empty() && commit.trials.back().study == event.stream &&
        commit.trials.back().number == trial.number)
      commit.trials.pop_back();
    commit.trials.push_back(
        {event.stream, trial.number, trial.name, event.position, codec::encode(reduce::summary_of(trial, study.spec))});
  }
}

TrialSummary trial_in(const storage::TrialRow& row) { return codec::decode<TrialSummary>(row.view); }

}  // namespace trainledger::projections
