#pragma once

#include "services/model/job_summary.h"
#include "tests/recovery/trace.h"

namespace trainledger::test {

struct Run {
  double goodput = 0;  // By the steps that the job has in the end.

  GoodputSummary ledger;
  int64_t restarts = 0;
  int64_t quarantines = 0;
  std::string ending;  // Why the job ended before the trace did, if it did.
};

// One job on `ranks` nodes, from the trace's beginning to its end. `seed` chooses the nodes that it begins on.
Run run_through(const Trace& trace, int64_t ranks, uint64_t seed);

}  // namespace trainledger::test
