#pragma once

#include "services/json/json.h"
#include "services/reduce/job.h"

namespace trainledger::local {

// What the JobSet and Job controllers of a cluster would do next.
struct JobSetStep {
  Json status;  // Null to leave it as it is.
  bool remove = false;
  std::vector<Pod> create;  // Without UIDs, and with the prefixes of their names.
  std::vector<const reduce::PodRecord*> stop;
  Millis again_at = 0;  // When to look again although nothing has changed.
};

JobSetStep step_job_set(const reduce::Job& job, Millis now);

}  // namespace trainledger::local
