#pragma once

#include "services/reduce/job.h"

namespace trainledger::reduce {

// The objects that the job wants, those that were seen, and where they differ. Secret-looking values are masked.
Json desired_view(const Job& job);

}  // namespace trainledger::reduce
