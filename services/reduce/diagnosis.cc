#include "services/reduce/diagnosis.h"

#include <fmt/core.h>

#include <algorithm>

#include "services/model/strings.h"
#include "services/reduce/decide.h"
#include "services/reduce/options.h"
#include "services/reduce/recovery.h"

namespace trainledger::reduce {
namespace {

using Finding = std::optional<Diagnosis>;

// The kubelet repeats a warning whose cause lasts; Kubernetes lets one through every five minutes.
constexpr Millis kWarningLife = 10 * kMinute;

bool blocks_start(const std::string& reason) {
  return (reason.starts_with("Failed") && reason != "FailedToRetrieveImagePullSecret") || reason == "NetworkNotReady";
}

Diagnosis stuck(Note note, const PodRecord* pod = nullptr) { return {Phase::kPending, std::move(note), true, pod}; }

Diagnosis refusal(std::string_view subject, const Note& note) {
  const bool quota = contains(note.message, "exceeded quota") || contains(note.message, "failed quota");
  return stuck({quota ? "QuotaExceeded" : "FailedCreate", fmt::format("{}: {}", subject, note.message), note.since});
}

Diagnosis diagnose_finished(const Job& job) {
  const Outcome& outcome = *job.outcome;
  if (outcome.succeeded) {
    Note note = outcome.note;
    if (const std::string divergence = describe_divergence(job); !divergence.empty())
      note.message += ", but " + divergence;
    return {Phase::kSucceeded, std::move(note)};
  }
  if (!outcome.from_job_set) return {Phase::kFailed, outcome.note};
  if (const auto attempts = attempts_of(job); !attempts.empty() && attempts.back().failure) {
    return {Phase::kFailed, attempts.back().failure->note, false, attempts.back().failure->record};
  }
  for (const auto& [key, warning] : job.warnings) {
    if (warning.note.reason == reasons::kDeadlineExceeded) {
      return {Phase::kFailed,
              {warning.note.reason, warning.about_name + ": " + warning.note.message, outcome.note.since}};
    }
  }
  return {Phase::kFailed, outcome.note};
}

// Kueue holds a job by suspending it, which is not what a person means by "suspended".
Diagnosis diagnose_suspended(const Job& job) {
  const Millis since = job.suspensions.back().from;
  if (const std::string reason = job.stop_reason(); !reason.empty()) {
    const bool pruned = reason == reasons::kPruned;
    return {Phase::kSuspended,
            {pruned ? "Pruned" : "Stopped",
             pruned     ? "its study's pruner stopped the trial"
             : job.rule ? "the trial was stopped on request"
                        : "the job was stopped on request",
             since}};
  }
  const std::string queue = job.queue();
  if (queue.empty() || (job.workload && !job.workload->active))
    return {Phase::kSuspended, {"Suspended", "the job is suspended", since}};
  std::string message = "waiting in queue " + queue;
  const Workload workload = job.workload.value_or(Workload{});
  for (const Note* part : {&workload.evicted, &workload.waiting}) {
    if (!part->message.empty()) message += ": " + part->message;
  }
  return stuck({"Queued", message, since});
}

Finding find_refused_effect(const Job& job) {
  for (const auto& [effect, result] : job.effect_results) {
    // A write can take effect although its answer was an error, or stop being wanted.
    const bool starts = !job.has_job_set() || job.job_set.suspended() || job.is_recovering();
    const bool matters = contains(effect, " Service/")          ? !job.service
                         : effect.starts_with("create JobSet/") ? !job.has_job_set()
                                                                : starts;
    if (!result.refused() || !matters) continue;
    return refusal("could not " + effect, {"", result.message, result.at});
  }
  return std::nullopt;
}

Diagnosis diagnose_without_job_set(const Job& job) {
  for (const auto& [key, warning] : job.warnings) {
    // The stock v1 operator also warns of what does no harm.
    if (warning.about_kind == names::kTrainJob ||
        (is_legacy_kind(warning.about_kind) && warning.note.reason.starts_with("Failed")))
      return refusal("the controller could not create the job's objects", warning.note);
  }
  if (job.is_run_elsewhere()) {
    return {Phase::kPending, {"ManagedElsewhere", "MultiKueue runs the job on another cluster", job.created_at}};
  }
  if (job.is_legacy() && job.pin && !job.managed())
    return {Phase::kPending,
            {"WaitingForPods", "its controller has not made its pods yet", job.resumed_or_created_at()}};
  if (job.pin && !job.pin->error.reason.empty() && job.pin->runtime.is_null()) return stuck(job.pin->error);
  return {Phase::kPending, {"WaitingForJobSet", "its JobSet has not been created yet", job.resumed_or_created_at()}};
}

Finding find_hold_up(const Job& job, const PodRecord& record) {
  const Pod& pod = record.pod;
  const auto held = [&](const std::string& reason, const std::string& message, Millis since) {
    return stuck({reason, describe_pod(record) + ": " + message, since != 0 ? since : pod.created_at}, &record);
  };
  if (!pod.unscheduled.reason.empty())
    return held(pod.unscheduled.reason, pod.unscheduled.message, pod.unscheduled.since);
  for (const Container& container : pod.containers) {
    if (!is_held_up(container)) continue;
    return held(container.waiting.reason, describe_wait(container),
                container.last_exit ? container.last_exit->finished_at : pod.scheduled_at);
  }
  if (const auto node = job.node_problems.find(pod.node); node != job.node_problems.end()) {
    const auto& [note, until] = node->second;
    if (until == 0 && note.reason == reasons::kNodeNotReady)
      return held(note.reason, "the node is not ready: " + note.message, note.since);
  }
  const bool begun =
      std::ranges::any_of(pod.containers, [](const Container& c) { return c.running_since != 0 || c.exit; });
  if (begun || pod.phase != PodPhase::kPending) return std::nullopt;
  for (auto found = job.warnings.lower_bound(pod.uid);
       found != job.warnings.end() && found->second.about_uid == pod.uid; ++found) {
    const Note& note = found->second.note;
    const bool about_scheduling = note.reason == "FailedScheduling";
    const Millis lapse = found->second.last_at + kWarningLife;
    if (about_scheduling != pod.node.empty() || !blocks_start(note.reason) || job.time >= lapse ||
        (pod.sandbox_ready && note.reason != "Failed"))
      continue;
    Diagnosis finding = held(about_scheduling ? "Unschedulable" : note.reason, note.message, note.since);
    finding.lapses_at = lapse;
    return finding;
  }
  return std::nullopt;
}

Finding find_held_pod(const Job& job, const Pods& pods) {
  Finding first;
  size_t alike = 0;
  for (const PodRecord* record : pods) {
    Finding found = record->live() ? find_hold_up(job, *record) : std::nullopt;
    if (found && !first) first = found;
    if (found && found->note.reason == first->note.reason) ++alike;
  }
  if (alike > 1) first->note.message += fmt::format(" (and {} more {})", alike - 1, alike == 2 ? "pod" : "pods");
  return first;
}

// Only an Event tells that a Job, or the JobSet, cannot make its children.
Finding find_refused_child(const Job& job, const Pods& pods) {
  for (const auto& [key, warning] : job.warnings) {
    const bool of_pods = warning.about_kind == names::kBatchJob && warning.note.reason == "FailedCreate";
    const bool of_jobs = warning.about_kind == names::kJobSet && warning.note.reason.ends_with("CreationFailed");
    if ((!of_pods && !of_jobs) || warning.last_at + kSecond <= job.resumed_or_created_at()) continue;
    for (const ReplicatedJob& replicated : job.job_set.spec->replicated_jobs) {
      const std::string& name = replicated.name;
      if (of_pods && !job.is_batch_job() &&
          warning.about_name.substr(0, warning.about_name.rfind('-')) != job.name() + "-" + name)
        continue;
      const auto made =
          std::ranges::count_if(pods, [&](const PodRecord* record) { return record->pod.replicated_job == name; });
      if (of_pods ? made < replicated.pod_count() : pods.empty())
        return refusal(warning.about_kind + " " + warning.about_name, warning.note);
    }
  }
  return std::nullopt;
}

Finding find_foreign_service(const Job& job) {
  if (!job.service || !job.job_set.spec->has_hostnames) return std::nullopt;
  if (job.service->cluster_ip == "None" &&
      job.service->selector == StringMap{{names::kJobSetNameLabel, job.job_set.name()}})
    return std::nullopt;
  return stuck({"ServiceConflict",
                fmt::format("Service {} belongs to something else, so the pods cannot find each other by name; delete "
                            "it, or rename the job",
                            job.job_set.subdomain()),
                job.job_set.created_at()});
}

Finding find_failed_pod(const Job& job, Pods pods) {
  // One that failed before the last resume is about to be replaced.
  std::erase_if(pods, [&](const PodRecord* record) {
    return !record->fault || (record->live() && record->stop_asked_at == 0) ||
           record->pod.phase == PodPhase::kSucceeded ||
           record->fault->exit.finished_at < job.resumed_or_created_at() - kSecond;
  });
  const auto failure = first_failure(job, pods);
  return failure ? Finding({Phase::kPending, failure->note, false, failure->record}) : std::nullopt;
}

Diagnosis diagnose_starting(const Job& job, const Pods& pods) {
  for (const PodRecord* record : pods) {
    if (!record->live() || !job.job_set.replicated_job(record->pod.replicated_job).role.ends_with("-initializer"))
      continue;
    return {
        Phase::kPending,
        {"WaitingForInitializer", fmt::format("waiting for {}: {}", record->pod.replicated_job, describe_pod(*record)),
         record->pod.created_at},
        false,
        record};
  }
  const auto started = std::ranges::count_if(pods, [](const PodRecord* record) { return record->started_at != 0; });
  int64_t wanted = 0;
  for (const ReplicatedJob& replicated : job.job_set.spec->replicated_jobs) wanted += replicated.pod_count();
  return {Phase::kPending,
          {job.job_set_restarts() + job.recovery.retries > 0 ? "Restarting" : "Starting",
           fmt::format("{} of {} pods have started", started, wanted),
           pods.empty() ? job.resumed_or_created_at() : pods.front()->pod.created_at}};
}

Diagnosis diagnose_recovering(const Job& job) {
  const RecoveryDecision& decision = *job.recovery.decision_on(job.job_set.uid());
  const auto blamed = job.pods.find(decision.pod);
  std::string message = decision.evidence + ": " + decision.verdict;
  if (const size_t left = pods_in_the_way(job).size(); left > 0)
    message += fmt::format("; {} {} yet to stop", left, left == 1 ? "pod has" : "pods have");
  return {Phase::kPending,
          {"Recovering", message, decision.at},
          false,
          blamed == job.pods.end() ? nullptr : &blamed->second};
}

Millis last_start(const Pods& pods) {
  Millis latest = 0;
  for (const PodRecord* record : pods) latest = std::max(latest, record->started_at);
  return latest;
}

Diagnosis diagnose_running(const Job& job, const Pods& pods) {
  if (const Millis at = stall_time(job, pods); job.has_fired(kStallTimer, at)) {
    const Millis silence = allowed_silence(job);
    return stuck({reasons::kStalled, "its pods run, but there has been no progress for " + format_duration(silence),
                  at - silence},
                 pods.front());
  }
  return {Phase::kRunning, {"Running", "its pods are running", last_start(pods)}};
}

}  // namespace

Diagnosis diagnose(const Job& job) {
  if (job.outcome) return diagnose_finished(job);
  if (!job.parked.empty()) return stuck({reasons::kParked, job.parked, job.time});
  if (job.suspended()) return diagnose_suspended(job);
  if (const Finding refused = job.managed() ? find_refused_effect(job) : std::nullopt) return *refused;
  if (job.is_recovering()) return diagnose_recovering(job);
  if (!job.has_job_set()) return diagnose_without_job_set(job);

  const Pods pods = current_pods(job);
  const bool started = has_started(job, pods);
  Finding finding = find_held_pod(job, pods);
  if (!finding) finding = find_refused_child(job, pods);
  if (!finding) finding = find_foreign_service(job);
  if (!finding) finding = find_failed_pod(job, pods);
  if (!finding) finding = started ? diagnose_running(job, pods) : diagnose_starting(job, pods);
  if (started) finding->phase = Phase::kRunning;
  return *finding;
}

Millis stall_time(const Job& job, const Pods& current) {
  const Millis silence = expects_progress(job) ? allowed_silence(job) : 0;
  if (silence == 0 || !has_started(job, current)) return 0;
  return std::max(job.progress.heard_at, last_start(current)) + silence;
}

bool is_held_up(const Container& container) {
  const std::string& reason = container.waiting.reason;
  return !reason.empty() && reason != "ContainerCreating" && reason != "PodInitializing";
}

std::string describe_wait(const Container& container) {
  const Note& wait = container.waiting;
  std::string sentence = "container " + container.name;
  if (contains(wait.reason, "Image")) {
    sentence += " cannot get its image " + container.image;
  } else if (container.last_exit) {
    sentence += fmt::format(" keeps failing ({}, exit code {}, {} restarts)", container.last_exit->reason,
                            container.last_exit->code, container.restarts);
  } else {
    sentence += " cannot start";
  }
  return wait.message.empty() ? sentence : sentence + ": " + wait.message;
}

std::string describe_pod(const PodRecord& record) {
  const Pod& pod = record.pod;
  return fmt::format("pod {} (rank {}){}", pod.name, record.blamed_rank(),
                     pod.node.empty() ? "" : " on node " + pod.node);
}

std::string describe_pace(const Job& job) {
  const Pace& pace = job.rhythm.pace;
  return fmt::format("its steps take {:.1f} times as long as they used to, since {}", pace.latest / pace.usual,
                     format_time(pace.dropped_at));
}

std::string describe_divergence(const Job& job) {
  const std::string name = job.progress.diverged(job.objective());
  return name.empty() ? "" : fmt::format("its {} is {}", name, non_finite_word(job.progress.latest.metrics.at(name)));
}

}  // namespace trainledger::reduce
