#include <fmt/core.h>

#include <algorithm>

#include "services/reduce/attempts.h"
#include "services/reduce/diagnosis.h"
#include "services/reduce/folds.h"
#include "services/reduce/options.h"

namespace trainledger::reduce {
namespace {

// A container that has been restarted and has run this long has got over what went before.
constexpr Millis kRecoveryTime = 5 * kMinute;

bool has_recovered(const Container& container, const Exit& from, Millis now) {
  const auto outlasted = [&](Millis start, Millis end) {
    return start >= from.finished_at && end - start >= kRecoveryTime;
  };
  return outlasted(container.running_since, now) ||
         (container.exit && outlasted(container.exit->started_at, container.exit->finished_at)) ||
         (container.last_exit && outlasted(container.last_exit->started_at, container.last_exit->finished_at));
}

// The earliest bad exit that still stands, unless it answered a request to stop. Of a crash loop that is the first.
std::optional<Fault> failed_container(const PodRecord& record, Millis now) {
  std::optional<Fault> first;
  for (const Container& container : record.pod.containers) {
    const bool failed_before = record.fault && record.fault->container == container.name;
    if (failed_before && !has_recovered(container, record.fault->exit, now)) return record.fault;
    for (const auto& exit : {container.last_exit, container.exit}) {
      if (!exit || exit->code == 0 || container.sidecar || has_recovered(container, *exit, now)) continue;
      if (record.stop_asked_at != 0 && exit->finished_at >= record.stop_asked_at) continue;
      if (!first || exit->finished_at < first->exit.finished_at) first = Fault{container.name, *exit};
    }
  }
  return first;
}

std::optional<Fault> fault_of(const Job& job, const PodRecord& record, Millis now) {
  const Pod& pod = record.pod;
  std::optional<Fault> fault = failed_container(record, now);
  // A trainer may answer an eviction by saving a checkpoint and exiting with 0.
  const bool is_unfinished =
      pod.phase != PodPhase::kSucceeded || (pod.disruption.since <= record.ended_at && recovers(job));
  const bool disrupted = !pod.disruption.reason.empty() && is_unfinished && (pod.ended() || pod.deleting_at != 0);
  // The kubelet dates its own eviction after the exit that it caused, so only an exit seen before is the pod's own.
  const bool is_last_run =
      fault && std::ranges::count(pod.containers, std::optional(fault->exit), &Container::exit) > 0;
  const bool had_ended = is_last_run && record.fault == fault && fault->exit.finished_at < pod.disruption.since;
  if (disrupted && !had_ended) {
    Exit exit = is_last_run ? fault->exit : Exit{};
    const Millis known = earliest(pod.disruption.since, earliest(exit.finished_at, pod.deleting_at));
    exit.finished_at = known != 0 ? known : record.fault ? record.fault->exit.finished_at : now;
    exit.reason = pod.disruption.reason;
    exit.message = pod.disruption.message;
    return Fault{.exit = exit};
  }
  if (!fault && record.fault && record.fault->container.empty()) return record.fault;
  if (!fault && pod.phase == PodPhase::kFailed && record.stop_asked_at == 0) {
    return Fault{.exit = {.reason = "Error", .finished_at = record.ended_at}};
  }
  return fault;
}

void update_times(PodRecord& record, bool was_live, Millis now) {
  const Pod& pod = record.pod;
  Millis last_exit = 0;
  for (const Container& container : pod.containers) {
    if (container.exit) last_exit = std::max(last_exit, container.exit->finished_at);
    if (container.init) continue;
    record.started_at = earliest(record.started_at, container.running_since);
    for (const auto& exit : {container.exit, container.last_exit}) {
      if (exit) record.started_at = earliest(record.started_at, exit->started_at);
    }
  }
  if (record.started_at == 0 && pod.phase == PodPhase::kRunning && std::ranges::none_of(pod.containers, is_held_up))
    record.started_at = now;
  if (!was_live) return;
  const bool ended_by_itself = pod.ended() && (pod.deleting_at == 0 || (last_exit != 0 && last_exit < pod.deleting_at));
  if (!ended_by_itself && record.stop_asked_at == 0)
    record.stop_asked_at = pod.deleting_at != 0 ? pod.deleting_at : record.gone ? now : 0;
  if (!record.live()) record.ended_at = pod.ended() && last_exit != 0 ? last_exit : now;
}

// Mostly false after a few pods, where `has_started` would sort them all.
bool enough_may_have_started(const Job& job) {
  const int64_t restart = job.job_set_restarts();
  const bool needs_all = !job.object.spec->elastic && !job.is_batch_job();
  int64_t spare = std::ssize(job.pods) - trainer_ranks(job);
  for (const auto& [uid, record] : job.pods) {
    const bool is_present = record.pod.restart >= restart && record.pod.job_set == job.job_set.uid();
    if (is_present && needs_all && record.started_at == 0 && record.live() && record.stop_asked_at == 0 &&
        is_trainer_pod(job, record.pod))
      return false;
    if (record.started_at == 0 || record.pod.restart < restart) --spare;
    if (spare < 0) return false;
  }
  return spare >= 0;
}

// A JobSet can restart one of its Jobs, which only that Job's pods show.
int64_t count_job_restarts(Job& job, const Pod& pod) {
  if (pod.job_restart == 0 && job.job_restarts.empty()) return 0;
  int64_t& known = job.job_restarts[fmt::format("{}/{}/{}", pod.job_set, pod.replicated_job, pod.job_index)];
  known = std::max(known, pod.job_restart);
  return job_restarts_of(job) - (known - pod.job_restart);
}

void tell_changes(const Fold& fold, const PodRecord& before, const PodRecord& after) {
  const Pod& pod = after.pod;
  if (!pod.unscheduled.reason.empty() && pod.unscheduled.reason != before.pod.unscheduled.reason) {
    fold.warn(pod.unscheduled.since, pod.unscheduled.reason, pod.unscheduled.message, pod.name);
  }
  if (pod.node != before.pod.node) fold.tell(pod.scheduled_at, "PodScheduled", "placed on node " + pod.node, pod.name);
  for (size_t i = 0; i < pod.containers.size(); ++i) {
    const Container& container = pod.containers[i];
    const bool known = i < before.pod.containers.size() && is_held_up(before.pod.containers[i]);
    if (is_held_up(container) && !known) fold.warn(0, container.waiting.reason, describe_wait(container), pod.name);
  }
  if (after.started_at != 0 && before.started_at == 0) {
    fold.tell(after.started_at, "PodStarted",
              fmt::format("rank {} of {} started", after.first_rank(), pod.replicated_job), pod.name);
    if (enough_may_have_started(fold.job) && has_started(fold.job, current_pods(fold.job)) &&
        is_trainer_pod(fold.job, pod)) {
      fold.tell(after.started_at, "Running", fmt::format("attempt {} is running", after.attempt));
    }
  }
  if (after.fault && (!before.fault || before.fault->exit.finished_at != after.fault->exit.finished_at)) {
    fold.warn(after.fault->exit.finished_at, "PodFailed", describe_fault(after), pod.name);
  } else if (before.live() && !after.live() && !after.fault) {
    const bool succeeded = pod.phase == PodPhase::kSucceeded && after.stop_asked_at == 0;
    fold.tell(after.ended_at, succeeded ? "PodSucceeded" : "PodStopped",
              fmt::format("rank {} of {} {}", after.first_rank(), pod.replicated_job,
                          succeeded ? "succeeded" : "was stopped"),
              pod.name);
  }
}

}  // namespace

void fold_pod(const Fold& fold, Pod pod, bool deleted) {
  Job& job = fold.job;
  if (is_archived(job, pod)) return;
  const auto [found, added] = job.pods.try_emplace(pod.uid);
  PodRecord& record = found->second;
  const PodRecord before = record;
  record.pod = std::move(pod);
  record.gone = deleted;
  update_times(record, before.live(), fold.event.time);
  record.fault = fault_of(job, record, fold.event.time);
  if (!record.fault || !before.fault) record.fault_seen_at = record.fault ? fold.event.time : 0;
  // A JobSet that still seems suspended may not show the template that the pod was made from.
  if (record.gpu_type.empty() && !record.pod.node.empty() && job.has_job_set() && !job.job_set.suspended())
    record.gpu_type = gpu_type_of(job, record.pod);
  if (added || before.started_at == 0) record.processes = processes_in(job, record.pod);
  // A container that starts again may go back to a checkpoint.
  const auto restarts = [](const Container& container) { return container.sidecar ? 0 : container.restarts; };
  if (!added && !std::ranges::equal(before.pod.containers, record.pod.containers, {}, restarts, restarts))
    job.progress.counters = {};
  if (added) {
    record.resumes_seen = job.resumes();
    record.job_restarts_seen = count_job_restarts(job, record.pod);
    place_in_attempt(job, record);
  }
  tell_changes(fold, before, record);
  if (record.started_at != before.started_at) end_stall(fold, record.started_at);
  archive_old_attempts(fold);
}

}  // namespace trainledger::reduce
