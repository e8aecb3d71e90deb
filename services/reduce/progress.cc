#include "services/reduce/progress.h"

#include <algorithm>

#include <utility>
#include "services/model/measure.h"
#include "services/model/percentage.h"
#include "services/model/strings.h"

namespace trainledger::reduce {
namespace {

// A count that falls from above the one to below the other has begun again. Steps are often printed at intervals.
constexpr int64_t kNearItsEnd = 80;
constexpr int64_t kNearItsStart = 30;

int64_t percentage_done(const StepCounter& counter) {
  return percentage_of(static_cast<double>(counter.step), counter.total);
}

// For a total that is not the one followed so far. The longest count is the training's, unless it shows otherwise.
bool switch_counter(Counters& counters, const StepCounter& given) {
  StepCounter& steps = counters.steps;
  if (given.total == counters.displaced.total) {
    const StepCounter earlier = std::exchange(counters.displaced, {});
    if (given.step > earlier.step && !given.evaluation && percentage_done(steps) >= kNearItsEnd) {
      steps = given;
      steps.proven = true;
      return true;
    }
  }
  // A total that is an estimate may shrink a little.
  const bool is_revised = given.step > steps.step && 2 * given.total > steps.total;
  const bool takes_over =
      steps.total == 0
          ? given.total >= counters.step.value_or(0) &&
                (counters.total_epochs == 0 || (!given.evaluation && given.total > counters.total_epochs))
          : !given.evaluation && !steps.proven && (steps.evaluation || given.total > steps.total || is_revised);
  if (takes_over) counters.displaced = std::exchange(steps, given);
  return takes_over;
}

// Whether the sample's step is now the job's.
bool follow_step(Counters& counters, const Sample& sample, const std::string& process) {
  StepCounter& steps = counters.steps;
  const bool leads = process == counters.leader;
  if (sample.total_steps == 0) return sample.step >= counters.step || (leads && steps.total == 0 && !sample.evaluation);

  const StepCounter given{sample.total_steps, *sample.step, sample.evaluation};
  if (given.total != steps.total) return switch_counter(counters, given);
  if (given.evaluation && !steps.evaluation && (given.step < steps.step || given.step == given.total)) return false;
  if (given.step < steps.step) {
    if (!leads || percentage_done(steps) < kNearItsEnd || percentage_done(given) > kNearItsStart) return false;
    steps.per_epoch = true;
  }
  steps.step = given.step;
  steps.evaluation = steps.evaluation && given.evaluation;
  return true;
}

// Steps are finer than epochs, and are used for as long as the two agree.
int64_t counted_percentage(Counters& counters) {
  StepCounter& steps = counters.steps;
  if (steps.total == 0) return counters.epoch_percentage;
  const int64_t by_steps = percentage_done(steps);
  if (counters.total_epochs == 0) return by_steps;
  const int64_t one_epoch = 100 / counters.total_epochs + 1;
  const int64_t lead = by_steps - counters.epoch_percentage;
  steps.per_epoch = steps.per_epoch || lead > 2 * one_epoch;
  return steps.per_epoch || lead < -one_epoch ? counters.epoch_percentage
                                              : std::min(by_steps, counters.epoch_percentage + one_epoch);
}

// The job's percentage, if the sample bears on it.
std::optional<int64_t> follow(Counters& counters, const Sample& sample, const Progress::Origin& origin) {
  const bool moved = sample.step && follow_step(counters, sample, origin.process);
  if (moved) {
    counters.step = sample.step;
    counters.leader = origin.process;
  }
  if (sample.total_steps == 0 && sample.total_epochs == 0) {
    counters.reports_percentage = counters.reports_percentage || (sample.percentage && origin.reported);
    return sample.percentage;
  }
  if (sample.total_epochs != 0 && sample.metrics.contains("epoch")) {
    if (std::exchange(counters.total_epochs, sample.total_epochs) != sample.total_epochs) counters.epoch_percentage = 0;
    const double epoch = finite_number(sample.metrics.at("epoch")).value_or(0);
    counters.epoch_percentage = std::max(counters.epoch_percentage, percentage_of(epoch, sample.total_epochs));
  } else if (!moved) {
    return std::nullopt;
  }
  return counters.reports_percentage ? std::nullopt : std::optional(counted_percentage(counters));
}

// A reported remaining time is used as it is; else it follows from the pace so far.
std::optional<int64_t> estimate_remaining(const Progress& progress, const Sample& sample,
                                          std::optional<int64_t> percentage) {
  if (sample.remaining_seconds) return sample.remaining_seconds;
  if (!percentage) return progress.latest.remaining_seconds;
  if (*percentage <= progress.first_percentage) return std::nullopt;
  if (percentage == progress.latest.percentage) return progress.latest.remaining_seconds;
  const Millis spent = std::max<Millis>(sample.time - progress.first_at, 0);
  return spent * (100 - *percentage) / (*percentage - progress.first_percentage) / kSecond;
}

// Past the limit the stalest name makes way. The objective stays, and so do losses while there are other names.
void keep_metrics(Progress& progress, const Sample& sample, std::string_view objective) {
  for (const auto& [name, value] : sample.metrics) {
    progress.latest.metrics[name] = value;
    progress.last_samples[name] = progress.samples;
  }
  if (progress.last_samples.size() <= kMaxMetrics) return;
  std::vector<std::tuple<bool, bool, int64_t, std::string>> by_worth;
  by_worth.reserve(progress.last_samples.size());
  for (const auto& [name, number] : progress.last_samples)
    by_worth.emplace_back(name == objective || name == "loss", names_a_loss(name), number, name);
  std::ranges::sort(by_worth);
  by_worth.resize(by_worth.size() - kMaxMetrics);
  for (const auto& stale : by_worth) {
    progress.latest.metrics.erase(std::get<std::string>(stale));
    progress.last_samples.erase(std::get<std::string>(stale));
  }
}

}  // namespace

void Progress::add(const Sample& sample, const Origin& origin) {
  ++samples;
  latest.time = sample.time;
  keep_metrics(*this, sample, origin.objective);
  if (origin.attempt < attempt) return;  // The last words of a pod that was replaced.
  if (std::exchange(attempt, origin.attempt) != origin.attempt) {
    counters = {};
    first_at = 0;
  }

  const auto percentage = follow(counters, sample, origin);
  if (percentage && (first_at == 0 || *percentage < first_percentage)) {
    first_percentage = *percentage;
    first_at = sample.time;
  }
  latest.remaining_seconds = estimate_remaining(*this, sample, percentage);
  if (percentage) latest.percentage = percentage;
  if (counters.step) latest.step = counters.step;
}

std::string Progress::diverged(std::string_view objective) const {
  for (const auto& [name, value] : latest.metrics) {
    // A best loss so far begins as infinity.
    if (!non_finite_word(value).empty() && (name == objective || (names_a_loss(name) && !contains(name, "best"))))
      return name;
  }
  return "";
}

}  // namespace trainledger::reduce
