#pragma once

#include "services/reduce/job.h"

namespace trainledger::local {

// Whether the job has a live pod, or keeps its CPUs until it has one again. No other bears on the schedule.
bool is_active(const reduce::Job& job);

// For each job that has pods without a node: why they must wait, or "" if they may start.
// Jobs start whole and oldest first while their CPU requests fit the budget; one larger than it runs alone.
StringMap schedule(const std::vector<const reduce::Job*>& jobs, int64_t budget_millis);

}  // namespace trainledger::local
