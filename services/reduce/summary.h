#pragma once

#include "services/reduce/attempts.h"

namespace trainledger::reduce {

JobSummary summary_of(const Job& job);
AttemptSummary summary_of(const Job& job, const Attempt& attempt);

}  // namespace trainledger::reduce
