#pragma once

#include "services/reduce/attempts.h"
#include "services/reduce/decide.h"
#include "services/reduce/fleet.h"

// A recovering job's JobSet makes no restart of its own. It is deleted after a decision, and made again from a plan.
namespace trainledger::reduce {

// The job's ending or the next step of its recovery, if one is due. It is asked again once that is folded.
// `informed` is as for `outcome_for`.
std::optional<JobEvent> decision_event_for(const Job& job, const Fleet& fleet, Millis now, bool informed);

// The next failure of the job's that a node's record lacks.
std::optional<NodeRecorded> strike_for(const Job& job, const Fleet& fleet, Millis now);

// Adds the deletions that recovery needs, and its timer.
void decide_recovery(const Job& job, Decision& decision);

// Whether the job's next JobSet is made from a plan, and whether that plan is ready.
bool needs_plan(const Job& job);
bool has_fresh_plan(const Job& job);

// The live pods that must be gone before the next attempt begins.
Pods pods_in_the_way(const Job& job);

}  // namespace trainledger::reduce
