#pragma once

#include "services/reduce/reduce.h"
#include "storage/store.h"

namespace trainledger::projections {

void add_curve_rows(const Event& event, const std::vector<reduce::Point>& added, storage::Commit& commit);

}  // namespace trainledger::projections
