#pragma once

#include "services/json/json.h"
#include "services/reduce/attempts.h"

namespace trainledger::local {

// One Job of a JobSet, worked out from its pods as Kubernetes's Job controller would.
struct BatchJob {
  const Json* replicated = nullptr;
  int64_t index = 0;
  std::string name;

  bool has_pods = false;
  bool active = false;
  bool ready = false;
  bool complete = false;
  std::optional<Note> failure;
  std::vector<int64_t> missing;  // The ranks that need a pod.
  Millis create_at = 0;          // Not before.
  Millis deadline = 0;
};

// The Jobs of the JobSet's current restart, in its order. They point into `job_set`, the tree of the job's.
std::vector<BatchJob> batch_jobs(const reduce::Job& job, const Json& job_set, Millis now);

}  // namespace trainledger::local
