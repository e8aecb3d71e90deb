#pragma once

#include "services/engine/ledger.h"

namespace trainledger::maintenance {

struct Verification {
  int64_t events = 0;
  int64_t jobs = 0;
  std::vector<std::string> problems;
  int64_t studies = 0;
  bool tables_checked = true;  // Not those of another release, which a service rebuilds when it opens the store.
};

// Compares every job's and study's stored state, snapshot and history with a fresh fold of its stream. A writer may be
// at work. The row of a live job may be behind its reports, and with `large_job_pods` behind its pods (see `Limits`).
Verification verify(const storage::Store& store, size_t large_job_pods = engine::kLargeJobPods);

}  // namespace trainledger::maintenance
