#include "services/projections/trials.h"

#include "services/reduce/study_view.h"

namespace trainledger::projections {

void add_trial_rows(const Event& event, const reduce::Study& study, const std::vector<reduce::Trial>& changed,
                    storage::Commit& commit) {
  for (const reduce::Trial& trial : changed) {
    // Of the changes that follow one another, only the last is written.
    if (!commit.trials.empty() && commit.trials.back().study == event.stream &&
        commit.trials.back().number == trial.number)
      commit.trials.pop_back();
    commit.trials.push_back(
        {event.stream, trial.number, trial.name, event.position, dump(reduce::trial_view(trial, study.spec))});
  }
}

}  // namespace trainledger::projections
