#include "services/reduce/legacy.h"

#include <fmt/core.h>

#include <set>

#include "services/model/strings.h"
#include "services/reduce/diagnosis.h"
#include "services/reduce/folds.h"
#include "services/reduce/options.h"
#include "services/render/job_objects.h"

namespace trainledger::reduce {
namespace {

using Action = Effect::Action;

// The last output of pods that have just ended is read before they are removed.
constexpr Millis kCleanUpWait = 5 * kSecond;
constexpr int64_t kFirstRetryableCode = 128;

bool is_replaced(const Job& job, const PodRecord& record) {
  if (record.pod.phase != PodPhase::kFailed || !record.fault) return false;
  const std::vector<Replicas>& all = job.object.spec->replicas;
  const auto own = std::ranges::find(all, record.pod.replicated_job, &Replicas::type);
  if (own == all.end()) return false;
  if (own->restart_policy != "ExitCode") return own->restart_policy != "Never";
  return std::ranges::none_of(record.pod.containers, [&](const Container& container) {
    return container.name == own->main_container && container.exit && container.exit->code > 0 &&
           container.exit->code < kFirstRetryableCode;
  });
}

Pods pods_since_resume(const Job& job) {
  Pods pods;
  if (job.attempts.empty() || job.attempts.back().resumes != job.resumes()) return pods;
  for (const auto& [uid, record] : job.pods) {
    if (record.attempt == job.attempt_count()) pods.push_back(&record);
  }
  return pods;
}

std::optional<Outcome> inherited_ending(const Job& job) {
  if (auto success = legacy_success(job)) return success;
  const auto sound = std::ranges::count_if(current_pods(job), [](const PodRecord* record) {
    return record->live() || record->pod.phase == PodPhase::kSucceeded;
  });
  if (sound >= trainer_ranks(job)) return std::nullopt;
  return Outcome{
      false,
      {"PodLost", "a pod that the stock operator started has failed or is missing, and is not replaced", job.time},
      /*from_job_set=*/true};
}

Effect pod_effect(Action action, const Pod& pod, JsonText body = {}) {
  return {action, "v1", names::kPod, pod.name, pod.uid, std::move(body)};
}

// If not, the timer is set.
bool is_due(const Job& job, const char* timer, Millis at, Decision& decision) {
  if (job.time < at) decision.timers[timer] = at;
  return job.time >= at;
}

void decide_ending(const Job& job, Decision& decision) {
  const Millis ended = job.outcome->note.since;
  // A JobSet that has not ended itself stops its running pods when it is suspended, and keeps the others.
  const RecoveryDecision* decided = job.recovery.decision_on(job.job_set.uid());
  const bool is_deleted_by_recovery = decided != nullptr && (decided->retries || decided->trouble != Trouble::kFailure);
  if (job.has_job_set() && !job.has_stand_in() && !job.job_set.is_terminating() && !is_deleted_by_recovery) {
    if (job.policy().clean_pod_policy == "All" && is_due(job, "clean-up", ended + kCleanUpWait, decision)) {
      decision.effects.push_back(effect_on(Action::kDelete, job.job_set.head));
    } else if (!job.job_set.has_ended() && !job.job_set.suspended()) {
      decision.effects.push_back(effect_on(Action::kUpdate, job.job_set.head,
                                           render::job_set_patch(job.job_set, /*suspend=*/true, job.job_set)));
    }
  }
  // Whoever waits for the job gets to see how it ended first.
  const int64_t ttl = std::min<int64_t>(job.policy().ttl_seconds_after_finished, INT32_MAX);
  if (ttl >= 0 && job.concluded() && !job.suspended() &&
      is_due(job, "ttl", ended + std::max(ttl * kSecond, kSecond), decision))
    decision.effects.push_back(effect_on(Action::kDelete, job.object.head));
}

}  // namespace

int64_t retries_of(const Job& job) {
  int64_t retries = 0;
  for (const PodRecord* record : pods_since_resume(job)) {
    retries += is_replaced(job, *record) ? 1 : 0;
    for (const Container& container : record->pod.containers) retries += container.sidecar ? 0 : container.restarts;
  }
  return retries;
}

int64_t restarts_of(const Job& job) {
  int64_t restarts = job.archived_restarts;
  std::set<std::pair<int64_t, int64_t>> ranks;  // By attempt.
  for (const auto& [uid, record] : job.pods) {
    restarts += ranks.emplace(record.attempt, record.pod.index).second ? 0 : 1;
    for (const Container& container : record.pod.containers) restarts += container.sidecar ? 0 : container.restarts;
  }
  return restarts;
}

std::optional<Outcome> legacy_success(const Job& job) {
  const JobSpec& spec = *job.object.spec;
  if (spec.replicas.empty()) return std::nullopt;
  const int64_t deciding = spec.success_rule == SuccessRule::kFirst ? 1 : spec.replicas.front().count;
  const auto succeeded = std::ranges::count_if(current_pods(job), [&](const PodRecord* record) {
    return record->pod.phase == PodPhase::kSucceeded && record->pod.index < deciding;
  });
  if (succeeded < (spec.success_rule == SuccessRule::kAll ? std::max<int64_t>(deciding, 1) : 1)) return std::nullopt;
  return Outcome{true, {"AllJobsCompleted", "the job completed", job.time}};
}

std::optional<Outcome> legacy_verdict(const Job& job) {
  if (job.suspended() || !job.has_job_set()) return std::nullopt;
  if (auto ending = job.has_stand_in() ? inherited_ending(job) : std::nullopt) return ending;
  // A JobSet cannot single out one of its Jobs.
  if (auto success = job.object.spec->success_rule == SuccessRule::kFirst ? legacy_success(job) : std::nullopt)
    return success;
  const int64_t limit = job.policy().backoff_limit;
  if (limit < 0 || recovers(job) || retries_of(job) < std::max<int64_t>(limit, 1)) return std::nullopt;
  if (auto success = legacy_success(job)) return success;
  const auto first = first_failure(job, pods_since_resume(job));
  return Outcome{.note = {reasons::kBackoffLimitExceeded,
                          fmt::format("its pods reached the backoffLimit of {}{}", limit,
                                      first ? "; first, " + first->note.message : ""),
                          job.time}};
}

void decide_legacy(const Job& job, Decision& decision) {
  // A CRD without our default leaves it out, and clients then cannot even list jobs.
  if (job.object.spec->lacks_run_policy)
    decision.effects.push_back(effect_on(Action::kUpdate, job.object.head, render::run_policy_patch()));
  for (const auto& [uid, record] : job.pods) {
    if (record.gone || record.pod.deleting_at != 0) continue;
    const bool inherited = record.pod.job_set == job.uid;
    if (inherited && (job.outcome ? record.live() : !job.has_job_set() || !job.has_stand_in())) {
      // The MPI operator's Job would replace its launcher.
      if (record.pod.replicated_job == names::kMpiLauncher && record.pod.name != job.name() + "-launcher")
        decision.effects.push_back({Action::kDelete, names::kBatchApi, names::kBatchJob, job.name() + "-launcher"});
      decision.effects.push_back(pod_effect(Action::kDelete, record.pod));
    } else if (record.pod.unnumbered) {
      decision.effects.push_back(pod_effect(Action::kUpdate, record.pod, render::numbering_patch(record.pod)));
    }
  }
  if (job.outcome) decide_ending(job, decision);
}

}  // namespace trainledger::reduce
