#pragma once

#include "services/cli/client.h"
#include "services/server/service.h"

namespace trainledger::cli {

struct Following {
  // Of a job, or of a study's trials, on stdout. Ctrl-C then stops a job, where it otherwise deletes it, and a job's
  // own exit code is returned.
  bool with_output = false;
  const std::atomic<bool>* service_failed = nullptr;
};

// Shows the progress of jobs and studies until they end, prints their results, and returns the exit status.
int follow(const Client& client, const std::vector<JobName>& jobs, const server::StopSignals& signals,
           const Following& how);

}  // namespace trainledger::cli
