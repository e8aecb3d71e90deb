#pragma once

#include <string>
#include <vector>
#include "services/model/time.h"

namespace trainledger::test {

enum class FaultKind { kCrash, kHang, kLost, kDrain };

struct TraceEvent {
  Millis time = 0;  // Since the trace began.
  size_t node = 0;
  FaultKind kind = FaultKind::kCrash;
  bool begins = false;
};

struct Trace {
  std::vector<TraceEvent> events;  // By time.
  size_t nodes = 0;                // Those that never fail too.
};

// docs/benchmarks.md has the format. Throws an Error that names the event at fault.
Trace read_trace(const std::string& path);

// Two months, with as many faults a day as a real cluster of that size has.
Trace made_up_trace(uint64_t seed);

}  // namespace trainledger::test
