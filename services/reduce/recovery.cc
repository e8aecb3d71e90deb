#include "services/reduce/recovery.h"
#include "services/reduce/options.h"
#include "services/reduce/plan.h"
#include "services/reduce/retry.h"

namespace trainledger::reduce {
namespace {

constexpr const char* kRecoveryTimer = "recovery";
constexpr Millis kUnfencedWait = 10 * kLostNodeWait;
constexpr Millis kStuckPodWait = 5 * kMinute;

struct Fence {
  Millis due = 0;
  PodsAbandoned pods;
};

// A rank cannot take a step without its peers, so once they have stopped it can write no later checkpoint.
std::optional<Fence> fence_of(const Job& job) {
  Pods pods = pods_in_the_way(job);
  std::erase_if(pods, [](const PodRecord* record) {
    return record->abandoned || record->pod.node.empty() || record->pod.node == names::kLocalNode;
  });
  if (pods.empty()) return std::nullopt;
  const bool has_stopped_peer = std::ranges::any_of(job.pods, [&](const auto& item) {
    const PodRecord& peer = item.second;
    return peer.attempt == pods.front()->attempt && !peer.live() && !peer.abandoned && peer.started_at != 0 &&
           is_trainer_pod(job, peer.pod) && not_ready_since(job, peer.pod.node) == 0;
  });
  Fence fence{.pods = {.may_train_on = !has_stopped_peer || job.object.spec->elastic}};
  for (const PodRecord* record : pods) {
    const Millis lost_at = not_ready_since(job, record->pod.node);
    if (lost_at == 0 && record->stop_asked_at == 0) return std::nullopt;
    const Millis grace =
        std::clamp<int64_t>(job.job_set.replicated_job(record->pod.replicated_job).grace_seconds, 0, INT32_MAX) *
        kSecond;
    fence.due = std::max(fence.due, lost_at != 0 ? lost_at + (fence.pods.may_train_on ? kUnfencedWait : kLostNodeWait)
                                                 : record->stop_asked_at + grace + kStuckPodWait);
    fence.pods.nodes.insert(record->pod.node);
  }
  return fence;
}

// 0 while something else is waited for.
Millis planning_time(const Job& job) {
  if (!needs_plan(job) || has_fresh_plan(job) || job.has_job_set() || job.outcome || job.has_live_pod()) return 0;
  const RecoveryDecision* decision = job.recovery.decision_on(job.job_set.uid());
  if (decision == nullptr && (job.job_set.has_ended() || symptom_of(job))) return 0;
  return decision != nullptr ? decision->not_before : 1;
}

// Pods get their variables and their affinity from the JobSet, in which neither can change.
bool needs_new_job_set(const Job& job, const Fleet& fleet, Millis now) {
  if (!needs_plan(job) || !job.has_job_set() || job.has_stand_in() || !job.job_set.suspended() || job.suspended() ||
      job.outcome || job.job_set.has_ended() || job.recovery.decision_on(job.job_set.uid()) != nullptr)
    return false;
  // Its first pods may be seen before it is seen to be resumed.
  const bool has_run = !pods_of_present_attempt(job).empty() && job.attempts.back().resumes < job.resumes();
  return has_run || !job.recovery.plan ||
         !std::ranges::includes(job.recovery.plan->excluded, plan_of(job, fleet, now).excluded);
}

bool would_exclude_fewer(const Job& job, const Fleet& fleet, Millis now) {
  return !std::ranges::includes(plan_of(job, fleet, now, kMostRelaxations).excluded, job.recovery.plan->excluded);
}

Effect deletion_with(const Manifest& object, const char* options) {
  return effect_on(Effect::Action::kDelete, object, JsonText(options));
}

}  // namespace

bool needs_plan(const Job& job) { return is_ours(job) && wants_recovery(job) && !job.pin->objects.empty(); }

// The pods of a JobSet that someone else deleted may be seen after the plan was made.
bool has_fresh_plan(const Job& job) {
  return job.recovery.plan && !job.recovery.plan_is_used && job.recovery.plan->attempt > job.attempt_count();
}

Pods pods_in_the_way(const Job& job) {
  Pods pods;
  if (!recovers(job) || (job.has_job_set() && job.recovery.decision_on(job.job_set.uid()) == nullptr)) return pods;
  for (const auto& [uid, record] : job.pods) {
    if (record.live()) pods.push_back(&record);
  }
  return pods;
}

std::optional<JobEvent> decision_event_for(const Job& job, const Fleet& fleet, Millis now, bool informed) {
  if (auto outcome = outcome_for(job, informed)) return std::move(*outcome);
  if (!informed || !job.parked.empty() || !job.pin || job.is_run_elsewhere() || !(wants_recovery(job) || recovers(job)))
    return std::nullopt;
  if (const auto symptom = job.object.is_terminating() ? std::nullopt : symptom_of(job);
      symptom && symptom->due <= job.time) {
    if (symptom->trouble != Trouble::kUnplaced || would_exclude_fewer(job, fleet, now))
      return RecoveryDecided{decision_for(job, *symptom, now)};
  }
  if (needs_new_job_set(job, fleet, now))
    return RecoveryDecided{
        decision_for(job, {.trouble = Trouble::kResumed, .reason = "Resumed", .evidence = "the job was resumed"}, now)};
  if (auto fence = fence_of(job); fence && fence->due <= job.time) return std::move(fence->pods);
  if (const Millis due = planning_time(job); due == 0 || due > job.time) return std::nullopt;

  AttemptPlan plan = plan_of(job, fleet, now);
  if (job.recovery.relaxations > 0 && job.recovery.plan && plan.excluded == job.recovery.plan->excluded)
    plan = plan_of(job, fleet, now, kMostRelaxations);
  return AttemptPlanned{std::move(plan)};
}

std::optional<NodeRecorded> strike_for(const Job& job, const Fleet& fleet, Millis now) {
  for (const auto& [node, suspect] : job.recovery.suspects) {
    if (suspect.charge != Charge::kProven) continue;
    if (auto recorded = record_of_strike(fleet, node, {job.uid, suspect.at}, now)) return recorded;
  }
  return std::nullopt;
}

void decide_recovery(const Job& job, Decision& decision) {
  if (!job.pin || !(wants_recovery(job) || recovers(job) || job.is_recovering())) return;
  const auto symptom = symptom_of(job);
  const auto fence = fence_of(job);
  for (const Millis due : {symptom ? symptom->due : 0, fence ? fence->due : 0, planning_time(job)}) {
    if (due > job.time) decision.timers[kRecoveryTimer] = earliest(decision.timers[kRecoveryTimer], due);
  }

  for (const auto& [uid, record] : job.pods) {
    // Only its kubelet would remove one that has ended.
    const bool is_left_behind =
        record.pod.ended() && record.pod.deleting_at != 0 && not_ready_since(job, record.pod.node) != 0;
    if (!record.gone && recovers(job) &&
        (record.live() ? record.abandoned : is_left_behind && job.is_recovering() && !job.outcome))
      decision.effects.push_back(
          {Effect::Action::kDelete, "v1", names::kPod, record.pod.name, uid, JsonText(R"({"gracePeriodSeconds":0})")});
  }
  const RecoveryDecision* decided = job.recovery.decision_on(job.job_set.uid());
  if (decided == nullptr || !is_ours(job) || !job.has_job_set() || job.job_set.is_terminating()) return;
  // One that fails by itself stays, with its failed pods.
  const bool ends_by_itself =
      decided->trouble == Trouble::kFailure &&
      (job.job_set.has_ended() || job.is_legacy() || !job.job_set.annotation(names::kPlanAnnotation).empty());
  const bool goes_on = std::ranges::any_of(
      job.pods, [&](const auto& item) { return item.second.live() && item.second.pod.created_at > decided->at; });
  // In the foreground, its name is free only once its pods are gone.
  if (decided->retries || !ends_by_itself || (goes_on && !job.is_legacy()))
    decision.effects.push_back(deletion_with(job.job_set.head, R"({"propagationPolicy":"Foreground"})"));
}

}  // namespace trainledger::reduce
