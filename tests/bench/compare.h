#pragma once

#include <benchmark/benchmark.h>

#include <chrono>
#include <functional>

namespace trainledger::test {

inline double seconds_for(const std::function<void()>& work) {
  const auto start = std::chrono::steady_clock::now();
  work();
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

// Times a task and its bare limit in turns, on the same `items`, and reports the share of the limit that is reached.
inline void compare(benchmark::State& state, int64_t items, const std::function<void()>& ours,
                    const std::function<void()>& limit, const std::function<void()>& prepare = nullptr) {
  double our_seconds = 0, limit_seconds = 0;
  for ([[maybe_unused]] auto iteration : state) {
    if (prepare) prepare();
    const double seconds = seconds_for(ours);
    state.SetIterationTime(seconds);
    our_seconds += seconds;
    limit_seconds += seconds_for(limit);
  }
  state.SetItemsProcessed(state.iterations() * items);
  state.counters["limit_per_second"] = static_cast<double>(state.iterations() * items) / limit_seconds;
  state.counters["share_of_limit"] = limit_seconds / our_seconds;
}

}  // namespace trainledger::test
