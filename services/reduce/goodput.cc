#include "services/reduce/goodput.h"
#include <cmath>

namespace trainledger::reduce {
namespace {

constexpr double kAssumedSaveSeconds = 30;

double in_seconds(Millis time) { return static_cast<double>(time) / kSecond; }
double to_thousandths(double value) { return std::round(value * 1e3) / 1e3; }

// Young's estimate: the square root of twice the time of a save and the time between interruptions.
std::optional<int64_t> suitable_checkpoint_interval(const Job& job, const JobSummary& summary) {
  double run_seconds = 0, interruptions = 0;
  for (const AttemptSummary& attempt : summary.attempts) {
    run_seconds += attempt.seconds.total();
    const bool trained = attempt.last_step || job.progress.samples == 0;
    if (trained && (attempt.outcome == AttemptOutcome::kFailed || attempt.outcome == AttemptOutcome::kPreempted))
      ++interruptions;
  }
  if (interruptions == 0) return std::nullopt;
  const double save_seconds =
      job.rhythm.save_time == 0 ? kAssumedSaveSeconds : std::max(job.rhythm.save_time / kSecond, 1.0);
  return std::llround(std::sqrt(2 * save_seconds * run_seconds / interruptions));
}

}  // namespace

std::optional<GoodputSummary> goodput_of(const Job& job, const JobSummary& summary) {
  if (summary.started_at == 0) return std::nullopt;
  TimeSpent seconds = job.dropped_seconds;
  for (const AttemptSummary& attempt : summary.attempts) seconds.add(attempt.seconds);

  const Millis last_ended = summary.attempts.empty() ? 0 : summary.attempts.back().finished_at;
  const Millis end = job.outcome && last_ended != 0 ? last_ended : job.time;
  Millis active = end - summary.started_at;
  for (const Suspension& suspension : job.suspensions)
    active -= std::max<Millis>(earliest(suspension.to, end) - std::max(suspension.from, summary.started_at), 0);
  const double whole = std::max(in_seconds(active), seconds.total());
  if (whole <= 0) return std::nullopt;
  return GoodputSummary{std::round(seconds.productive / whole * 1e6) / 1e6,
                        {to_thousandths(seconds.productive), to_thousandths(seconds.startup),
                         to_thousandths(seconds.lost), to_thousandths(seconds.stalled)},
                        to_thousandths(whole - seconds.total()),
                        suitable_checkpoint_interval(job, summary)};
}

}  // namespace trainledger::reduce
