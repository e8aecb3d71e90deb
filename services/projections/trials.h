#pragma once

#include "services/model/study_summary.h"
#include "services/reduce/study.h"
#include "storage/store.h"

namespace trainledger::projections {

void add_trial_rows(const Event& event, const reduce::Study& study, const std::vector<Trial>& changed,
                    storage::Commit& commit);

TrialSummary trial_in(const storage::TrialRow& row);

}  // namespace trainledger::projections
