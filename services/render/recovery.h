#pragma once

#include "services/model/object.h"
#include "services/model/pod.h"
#include "services/model/recovery.h"

// The objects of a job that recovers.
namespace trainledger::render {

// A JobSet then makes no restart of its own, and ends at the first failure. A batch Job keeps its own retries.
Manifest with_plan(const Manifest& job_set_or_job, const AttemptPlan& plan);

// How many failures like this pod's the JobSet, as it was rendered, would get over.
int64_t failures_tolerated(const Manifest& job_set, const Pod& pod);

}  // namespace trainledger::render
