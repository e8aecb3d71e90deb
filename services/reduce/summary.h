#pragma once

#include "services/reduce/attempts.h"

namespace trainledger::reduce {

// The one that trains; nullptr until the job has a JobSet.
const ContainerSpec* main_container(const Job& job);

JobSummary summary_of(const Job& job);
AttemptSummary summary_of(const Job& job, const Attempt& attempt);

}  // namespace trainledger::reduce
