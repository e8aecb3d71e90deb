// Recovery on virtual time: through a trace of faults, and beside jobs that have none.
#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <future>

#include "services/model/strings.h"
#include "tests/recovery/faulty_cluster.h"
#include "tests/recovery/healthy_jobs.h"

namespace trainledger::test {
namespace {

constexpr std::array kJobSizes = {64, 360};
constexpr double kMostDisagreement = 0.001;

std::string describe(const Run& run) {
  const TimeSpent& seconds = run.ledger.seconds;
  const double whole = std::max(seconds.total() + run.ledger.waiting_seconds, 1.0) / 100;
  return fmt::format(
      "{:.3f}%; the ledger says {:.3f}% (start-up {:.3f}, lost {:.3f}, stalled {:.3f}, waiting {:.3f}); {} restarts, "
      "{} quarantines{}",
      100 * run.goodput, 100 * run.ledger.ratio, seconds.startup / whole, seconds.lost / whole, seconds.stalled / whole,
      run.ledger.waiting_seconds / whole, run.restarts, run.quarantines,
      run.ending.empty() ? "" : "; it ended early: " + run.ending);
}

// Fails if a job ends early, the ledger disagrees with the scenario, or a mean is below `least`.
int measure_goodput(const Trace& trace, int64_t placements, double least) {
  bool is_sound = true;
  std::vector<std::string> means;
  for (const int size : kJobSizes) {
    double mean = 0;
    // Two at a time.
    for (int64_t seed = 0; seed < placements; seed += 2) {
      std::vector<std::future<Run>> runs;
      for (int64_t next = seed; next < std::min(seed + 2, placements); ++next)
        runs.push_back(std::async(std::launch::async, run_through, std::cref(trace), size, next));
      for (auto& future : runs) {
        const Run run = future.get();
        fmt::print("{} nodes: {}\n", size, describe(run));
        std::fflush(stdout);
        mean += run.goodput / static_cast<double>(placements);
        is_sound = is_sound && run.ending.empty() && std::abs(run.goodput - run.ledger.ratio) <= kMostDisagreement;
      }
    }
    is_sound = is_sound && mean >= least;
    means.push_back(fmt::format(R"("{}": {:.5f})", size, mean));
  }
  fmt::print("{{{}}}\n", join(means, ", "));
  return is_sound ? 0 : 1;
}

int count_false_alarms(int64_t years, uint64_t seed) {
  HealthyTime found = run_healthy_jobs(years * 365 * kDay, seed);
  for (const std::string& alarm : found.alarms) fmt::print("{}\n", alarm);
  std::vector<Millis>& times = found.times_to_call_a_hang;
  std::ranges::sort(times);
  const auto at = [&](size_t percent) { return format_duration(times.at(times.size() * percent / 100)); };
  fmt::print(
      "{} false alarms in {} jobs with {} evaluations\na hang would be called after {} (10th percentile), {} (median), "
      "{} (90th)\n",
      found.alarms.size(), found.jobs, found.evaluations, at(10), at(50), at(90));
  return found.alarms.empty() ? 0 : 1;
}

int main(const std::vector<std::string>& words) {
  const auto number = [&](size_t index) { return parse_integer(words[index]).value_or(0); };
  if (words.size() == 3 && words[0] == "trace" && number(2) > 0)
    return measure_goodput(read_trace(words[1]), number(2), 0);
  if (words.size() == 3 && words[0] == "made-up" && parse_number(words[2]))
    return measure_goodput(made_up_trace(number(1)), 1, *parse_number(words[2]));
  if (words.size() == 3 && words[0] == "healthy" && number(1) > 0 && number(1) <= 1000)
    return count_false_alarms(number(1), number(2));
  fmt::print(stderr, "usage: goodput trace FILE PLACEMENTS | made-up SEED LEAST_GOODPUT | healthy YEARS SEED\n");
  return 2;
}

}  // namespace
}  // namespace trainledger::test

int main(int argc, char** argv) {
  try {
    return trainledger::test::main({argv + 1, argv + argc});
  } catch (const std::exception& failure) {
    fmt::print(stderr, "error: {}\n", failure.what());
    return 2;
  }
}
