#pragma once

#include "services/reduce/decide.h"

// A JobSet cannot change its size, so a job that does gets a new one.
namespace trainledger::reduce {

// Whether its newest JobSet, which may be gone, is of a size that the job no longer has.
bool has_outgrown_job_set(const Job& job);

// Lets a recovering TrainJob go on with the nodes that it has found, down to its trainledger/min-nodes.
void decide_shrinking(const Job& job, Decision& decision);

}  // namespace trainledger::reduce
