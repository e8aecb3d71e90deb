#pragma once

#include <functional>

#include "services/local/gpus.h"

namespace trainledger::local {

// Whether the job has a live pod, or keeps its CPUs until it has one again. No other bears on the schedule.
bool is_active(const reduce::Job& job);

struct Placement {
  std::string why_not;                  // Empty if the pods may start.
  std::map<std::string, Devices> gpus;  // By pod UID.
};

// For each job that has pods without a node. Jobs start whole and oldest first while their CPU requests fit the
// budget, and their GPUs are free among those of `gpus_for`. One that is larger than either has all of it.
std::map<std::string, Placement> schedule(const std::vector<const reduce::Job*>& jobs, int64_t budget_millis,
                                          const std::function<Devices(const reduce::Job&)>& gpus_for);

}  // namespace trainledger::local
