#pragma once

#include "services/engine/loop.h"
#include "services/engine/platform.h"

namespace trainledger::telemetry {

// Series of their own are exported for this many jobs, studies and trials: those that are live first, then the newest.
inline constexpr size_t kMaxJobSeries = 1000;
inline constexpr size_t kMaxMetricsPerJob = 16;
inline constexpr size_t kMaxStudySeries = 100;
inline constexpr size_t kMaxTrialSeries = 1000;
inline constexpr int64_t kMaxTrialsPerStudy = 50;
inline constexpr size_t kMaxParametersPerTrial = 16;
// They stay this long after the end, so that the last values are scraped.
inline constexpr Millis kJobSeriesLife = 15 * kMinute;
inline constexpr Millis kStudySeriesLife = kHour;

inline constexpr size_t kMaxMetricLabels = 5;

// The API's answers, by status. Thread-safe.
struct RequestCounts {
  std::array<std::atomic<uint64_t>, 600> by_status{};

  void add(int status) { ++by_status.at(static_cast<size_t>(status) % by_status.size()); }
};

struct Scrape {
  const storage::Store& store;
  storage::Scope jobs;
  storage::Scope studies;
  const engine::Vitals* vitals = nullptr;  // nullptr where no loop runs.
  engine::Platform::Health health;
  std::vector<std::string> metric_labels;
  const RequestCounts* requests = nullptr;
  Millis now = engine::wall_time();
};

// Prometheus's text format. It reads the store and the vitals, so it never holds up the loop.
std::string scrape(const Scrape& request);

inline std::string scrape(const storage::Store& store, const storage::Scope& scope, const engine::Vitals* vitals,
                          const engine::Platform::Health& health) {
  return scrape({store, scope, scope, vitals, health});
}

}  // namespace trainledger::telemetry
