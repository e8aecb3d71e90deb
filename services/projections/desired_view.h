#pragma once

#include "services/json/json.h"
#include "services/reduce/job.h"

namespace trainledger::projections {

// The objects that the job wants, those that were seen, and where they differ. Secret-looking values are masked.
Json desired_view(const reduce::Job& job);

}  // namespace trainledger::projections
