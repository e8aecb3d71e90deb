#pragma once

#include "services/reduce/fleet.h"
#include "services/reduce/job.h"

namespace trainledger::reduce {

// A job that has found no place leaves out only the node of its last failure, and then none of its own accord.
inline constexpr int64_t kMostRelaxations = 2;

// Where the job's next attempt should not run, and what it resumes from.
AttemptPlan plan_of(const Job& job, const Fleet& fleet, Millis now, int64_t relaxations);
inline AttemptPlan plan_of(const Job& job, const Fleet& fleet, Millis now) {
  return plan_of(job, fleet, now, job.recovery.relaxations);
}

// "attempt 3 gets the checkpoint /ckpt/200; it leaves out node gpu-2"
std::string describe_plan(const AttemptPlan& plan);
// "node a", "nodes a, b", or "nodes a, b, c and 5 more"
std::string describe_nodes(const std::set<std::string>& nodes);

}  // namespace trainledger::reduce
