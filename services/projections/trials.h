#pragma once

#include "services/reduce/study.h"
#include "storage/store.h"

namespace trainledger::projections {

void add_trial_rows(const Event& event, const reduce::Study& study, const std::vector<reduce::Trial>& changed,
                    storage::Commit& commit);

}  // namespace trainledger::projections
