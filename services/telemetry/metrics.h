#pragma once

#include "services/engine/loop.h"
#include "services/engine/platform.h"

namespace trainledger::telemetry {

// Per-job series are exported for this many live jobs, the newest; and for each this many of its metrics.
inline constexpr size_t kMaxJobSeries = 1000;
inline constexpr size_t kMaxMetricsPerJob = 16;

// Prometheus's text format, for the jobs in `scope`. It reads the store and the vitals, so it never holds up the loop.
std::string scrape(const storage::Store& store, const storage::Scope& scope, const engine::Vitals* vitals,
                   const engine::Platform::Health& health);

}  // namespace trainledger::telemetry
