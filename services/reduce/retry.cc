#include "services/reduce/retry.h"
#include <fmt/core.h>
#include "services/model/mask.h"
#include "services/reduce/options.h"
#include "services/render/recovery.h"

namespace trainledger::reduce {
namespace {

constexpr int64_t kFruitlessRetries = 10;
constexpr int64_t kRanksPerFurtherRetry = 16;  // A large job meets more bad nodes in a row.
constexpr int64_t kMostRetries = 10'000;
constexpr Millis kLongestRetryPause = kMinute;
constexpr Millis kFruitfulRun = kHour;  // Of a job that tells of no steps.
constexpr Millis kShortRun = 5 * kMinute;
constexpr int64_t kRepeatsOnOneNode = 2;

bool reached_new_epoch(const Job& job, const RecoveryDecision& decision) {
  const Stint* stint = job.work.stint_of(decision.attempt);
  return stint != nullptr && stint->last_epoch > job.recovery.furthest_epoch;
}

bool got_further(const Job& job, const RecoveryDecision& decision) {
  if (decision.step > job.recovery.furthest_step || reached_new_epoch(job, decision)) return true;
  const Stint* stint = job.work.stint_of(decision.attempt);
  if (const auto saved = job.work.newest_checkpoint(); saved && stint != nullptr && saved->attempt == decision.attempt)
    return saved->step && !stint->is_cyclic ? saved->step > job.recovery.furthest_saved_step
                                            : decision.run_time >= kShortRun;
  return !job.recovery.furthest_step && decision.run_time >= kFruitfulRun;
}

bool is_at_same_step(const Job& job, const RecoveryDecision& earlier, const RecoveryDecision& later) {
  if (reached_new_epoch(job, later)) return false;
  if (earlier.step && later.step)
    return std::abs(*earlier.step - *later.step) < std::max<int64_t>(job.work.stint_of(later.attempt)->stride, 1);
  const auto [shorter, longer] = std::minmax(earlier.run_time, later.run_time);
  return !earlier.step && !later.step && (longer < kShortRun || longer - shorter < longer / 5);
}

int64_t failures_allowed(const Job& job, const Symptom& symptom) {
  const int64_t of_job_set =
      job.pin->objects.empty()
          ? 0
          : render::failures_tolerated(job.pin->objects.front(), symptom.pod != nullptr ? symptom.pod->pod : Pod{});
  const int64_t limit = job.policy().backoff_limit;
  return job.is_legacy() && limit >= 0 ? std::min(of_job_set, std::max<int64_t>(limit, 1) - 1) : of_job_set;
}

bool cannot_load_checkpoint(const Job& job, const Symptom& symptom) {
  const PatternMatch* match = symptom.pod != nullptr ? symptom.pod->match() : nullptr;
  return match != nullptr && match->name == "damaged-checkpoint" && !step_reached(job) &&
         job.work.checkpoints.size() > 1 && job.recovery.plan &&
         job.recovery.plan->checkpoint == job.work.checkpoints.back();
}

// Empty if the job is tried again.
std::string reason_to_give_up(const Job& job, const Symptom& symptom, const RecoveryDecision& decision,
                              const RecoveryDecision* earlier) {
  if (decision.counted) {
    if (const int64_t allowed = failures_allowed(job, symptom); job.recovery.counted_retries >= allowed)
      return allowed == 0 ? "its manifest allows no restart for a fault of its code"
                          : fmt::format("its manifest allows no more than {} {} for faults of its code", allowed,
                                        allowed == 1 ? "restart" : "restarts");
    const std::string where = decision.step ? fmt::format("at step {}", *decision.step) : "at the same point";
    if (decision.repeats > 0 && earlier->nodes != decision.nodes)
      return fmt::format("its code failed {} on another node too", where);
    if (decision.repeats >= kRepeatsOnOneNode)
      return fmt::format("its code failed {} {} times", where, decision.repeats + 1);
  }
  const int64_t limit = parse_integer(option_of(job, names::kRecoveryLimitAnnotation))
                            .value_or(kFruitlessRetries + trainer_ranks(job) / kRanksPerFurtherRetry);
  if (decision.fruitless > limit) return fmt::format("it got no further in {} attempts in a row", decision.fruitless);
  return job.recovery.retries >= kMostRetries ? fmt::format("it has been restarted {} times", kMostRetries) : "";
}

std::string describe_retry(const RecoveryDecision& decision) {
  if (decision.reason == reasons::kDamagedCheckpoint) return "the job restarts from the checkpoint before";
  return decision.counted ? "the job restarts, which counts against its own limit"
                          : "the job restarts, and spends none of its own restarts";
}

}  // namespace

std::optional<int64_t> step_reached(const Job& job) {
  const Stint* stint = job.work.stint_of(job.attempt_count());
  return stint != nullptr && stint->first_step ? std::optional(stint->last_step) : std::nullopt;
}

RecoveryDecision decision_for(const Job& job, const Symptom& symptom, Millis now) {
  const Pods pods = pods_of_present_attempt(job);
  RecoveryDecision decision{.advice = !recovers(job),
                            .retries = true,
                            .trouble = symptom.trouble,
                            .attempt = pods.empty() ? 0 : job.attempt_count(),
                            .job_set = job.job_set.uid(),
                            .pod = symptom.pod != nullptr ? symptom.pod->pod.uid : "",
                            .failure_class = symptom.failure_class,
                            .reason = symptom.reason,
                            .evidence = mask_text(shorten(symptom.evidence, 1024)),
                            .blame = symptom.blame,
                            .step = pods.empty() ? std::nullopt : step_reached(job),
                            .at = now,
                            .fruitless = job.recovery.fruitless,
                            // A cluster dates objects in whole seconds, and attempts are told apart by their age.
                            .not_before = job.job_set.created_at() + kSecond};
  std::ranges::copy_if(symptom.nodes, std::back_inserter(decision.nodes),
                       [](const std::string& node) { return !node.empty() && node != names::kLocalNode; });
  for (const PodRecord* record : pods) {
    decision.not_before = std::max(decision.not_before, record->pod.created_at + kSecond);
    if (record->started_at != 0) decision.run_time = std::max(decision.run_time, now - record->started_at);
  }
  // The cluster's clock may be ahead of ours.
  decision.not_before = std::min(decision.not_before, now + kSecond);
  if (!fails_attempt(symptom.trouble)) {
    decision.verdict = symptom.trouble == Trouble::kUnplaced ? "it leaves out fewer nodes" : "it gets a new JobSet";
    return decision;
  }

  if (cannot_load_checkpoint(job, symptom)) decision.reason = reasons::kDamagedCheckpoint;
  decision.counted = symptom.failure_class == FailureClass::kCode && decision.reason != reasons::kDamagedCheckpoint;
  const RecoveryDecision* earlier = job.recovery.last_of(decision.trouble, decision.failure_class);
  if (earlier != nullptr && earlier->reason == decision.reason && is_at_same_step(job, *earlier, decision))
    decision.repeats = earlier->repeats + 1;
  decision.fruitless = got_further(job, decision) ? 0 : decision.fruitless + 1;

  const std::string why_not = reason_to_give_up(job, symptom, decision, earlier);
  decision.retries = why_not.empty();
  decision.verdict = decision.retries ? describe_retry(decision) : "the job ends, because " + why_not;
  if (decision.fruitless > 0)
    decision.not_before =
        std::max(decision.not_before,
                 now + std::min(kSecond << std::min<int64_t>(decision.fruitless - 1, 8), kLongestRetryPause));
  return decision;
}

}  // namespace trainledger::reduce
