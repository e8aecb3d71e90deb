#pragma once

#include "services/kinds/kinds.h"
#include "services/model/event.h"
#include "services/model/job_summary.h"
#include "services/model/measure.h"
#include "services/model/pod.h"
#include "services/model/reasons.h"
#include "services/model/report_id.h"
#include "services/model/sample.h"
#include "services/model/settings.h"
#include "services/reduce/progress.h"
#include "services/reduce/recovery_state.h"
#include "services/reduce/rhythm.h"
#include "services/reduce/work.h"

namespace trainledger::reduce {

// Raise this when the same events fold to another state or view. Snapshots of other versions are not used, and
// the tables are rebuilt.
inline constexpr int kReducerVersion = 10;

// What went wrong in one pod, of its own accord or from outside; not a stop that was asked for.
struct Fault {
  std::string container;
  Exit exit;

  using IsRecord = void;
  static void fields(auto& self, auto visit) {
    visit("container", self.container);
    visit("exit", self.exit);
  }
  bool operator==(const Fault&) const = default;
};

// A pod as last seen, and what earlier observations taught.
struct PodRecord {
  Pod pod;
  int64_t attempt = 0;
  int64_t resumes_seen = 0;       // How often the job had been resumed when the pod was first seen.
  int64_t job_restarts_seen = 0;  // How many restarts of single Jobs came before it.
  Millis started_at = 0;
  Millis ended_at = 0;
  Millis stop_asked_at = 0;  // Set if it was deleted before it had ended.
  bool gone = false;
  std::optional<Fault> fault;
  Millis fault_seen_at = 0;
  bool abandoned = false;                   // It does not stop, and is no longer waited for.
  std::optional<SavedOutput> saved_output;  // Its latest.

  std::string gpu_type;      // As the template had it when the pod was placed.
  bool output_read = false;  // To its end, for a trial.
  int64_t processes = 1;     // How many ranks it holds.

  bool live() const { return !gone && !pod.ended(); }
  // A rank is a process, as torchrun counts them.
  int64_t first_rank() const { return pod.index * processes; }
  int64_t blamed_rank() const {
    return fault && saved_output ? saved_output->rank.value_or(first_rank()) : first_rank();
  }
  const PatternMatch* match() const { return saved_output && saved_output->match ? &*saved_output->match : nullptr; }
  bool only_lost_its_peer() const { return match() != nullptr && match()->secondary; }

  using IsRecord = void;
  static void fields(auto& self, auto visit) {
    visit("abandoned", self.abandoned);
    visit("attempt", self.attempt);
    visit("endedAt", self.ended_at);
    visit("fault", self.fault);
    visit("faultSeenAt", self.fault_seen_at);
    visit("gone", self.gone);
    visit("gpuType", self.gpu_type);
    visit("jobRestartsSeen", self.job_restarts_seen);
    visit("outputRead", self.output_read);
    visit("pod", self.pod);
    visit("processes", self.processes);
    visit("resumesSeen", self.resumes_seen);
    visit("savedOutput", self.saved_output);
    visit("startedAt", self.started_at);
    visit("stopAskedAt", self.stop_asked_at);
  }
  bool operator==(const PodRecord&) const = default;
};

// What the pods of one attempt have in common.
struct AttemptKey {
  std::string job_set;
  int64_t restart = 0;
  int64_t job_restarts = 0;
  int64_t resumes = 0;

  using IsRecord = void;
  static void fields(auto& self, auto visit) {
    visit("jobRestarts", self.job_restarts);
    visit("jobSet", self.job_set);
    visit("restart", self.restart);
    visit("resumes", self.resumes);
  }
  auto operator<=>(const AttemptKey&) const = default;
};

struct Suspension {
  Millis from = 0;
  Millis to = 0;
  Millis confirmed_at = 0;  // The time in the controller's "resumed" condition.
  bool preempted = false;

  using IsRecord = void;
  static void fields(auto& self, auto visit) {
    visit("confirmedAt", self.confirmed_at);
    visit("from", self.from);
    visit("preempted", self.preempted);
    visit("to", self.to);
  }
  bool operator==(const Suspension&) const = default;
};

struct NodeProblem {
  Note note;
  Millis until = 0;

  using IsRecord = void;
  static void fields(auto& self, auto visit) {
    visit("note", self.note);
    visit("until", self.until);
  }
  bool operator==(const NodeProblem&) const = default;
};

struct EffectResult {
  int64_t code = 0;  // Of a refusal; else 0.
  std::string message;
  bool permanent = false;
  bool lost = false;  // What it made has gone since.
  Millis at = 0;

  bool refused() const { return code != 0; }

  using IsRecord = void;
  static void fields(auto& self, auto visit) {
    visit("at", self.at);
    visit("code", self.code);
    visit("lost", self.lost);
    visit("message", self.message);
    visit("permanent", self.permanent);
  }
  bool operator==(const EffectResult&) const = default;
};

// `to` is 0 while it lasts.
struct Interval {
  Millis from = 0;
  Millis to = 0;

  using IsRecord = void;
  static void fields(auto& self, auto visit) {
    visit("from", self.from);
    visit("to", self.to);
  }
  bool operator==(const Interval&) const = default;
};

// The fold of one job's stream.
struct Job {
  std::string uid;
  Position first_position = 0;
  Position position = 0;
  Millis time = 0;  // Of the last event.
  std::string submitter;

  JobObject object;  // The TrainJob, the job of replicas, or a trial's batch Job.
  Millis created_at = 0;
  Millis deleted_at = 0;
  std::optional<Pin> pin;
  std::optional<Outcome> outcome;
  std::vector<Suspension> suspensions;
  int64_t resizes = 0;
  Millis status_written_at = 0;
  Millis managed_since = 0;
  Millis unobserved_until = 0;  // The end of the last gap.
  std::vector<Interval> gaps;
  std::vector<Interval> stalls;

  JobSet job_set;  // The newest one, kept after it is gone.
  bool job_set_gone = false;
  bool job_set_vanished = false;   // It is gone, and we did not see it go.
  bool start_in_doubt = false;     // It may have been started, and have ended and expired, while we were away.
  int64_t resumes_at_job_set = 0;  // How often the job had been resumed when its JobSet was last seen suspended or not.
  int64_t earlier_restarts = 0;    // Those of earlier JobSets.
  std::map<std::string, int64_t> job_restarts;  // Of the Jobs that were restarted by themselves.
  bool placement_shrank = false;  // Its template has lost a selector or the like, which its suspended Jobs still have.
  std::optional<ServiceSpec> service;
  Millis service_lost_at = 0;
  std::optional<Workload> workload;

  std::map<std::string, PodRecord> pods;          // By UID.
  std::vector<AttemptKey> attempts;               // Those whose pods are still in `pods`, oldest first.
  std::vector<AttemptSummary> archived_attempts;  // Of the newest attempts before those.
  int64_t archived_count = 0;
  AttemptKey last_archived;
  Millis archived_until = 0;      // When the newest of their pods was made.
  int64_t archived_restarts = 0;  // Of their containers and pods.
  Millis dropped_started_at = 0;
  double dropped_gpu_hours = 0;  // Of the attempts before those; and the part of it that was lost.
  double dropped_lost_hours = 0;
  TimeSpent dropped_seconds;
  Millis dropped_run_time = 0;

  std::map<std::string, Warning> warnings;  // By object and reason.
  std::map<std::string, NodeProblem> node_problems;
  std::map<std::string, EffectResult> effect_results;  // By Effect::key.
  std::map<std::string, Millis> fired_timers;
  StringMap output_cursors;  // By "<pod UID>/<container>": how far samples have been taken.
  bool output_erased = false;
  std::string notes;
  std::optional<std::vector<std::string>> tags;
  Progress progress;
  Rhythm rhythm;
  Work work;
  Recovery recovery;
  SeenReports seen_reports;
  bool pods_listed = false;         // Since it ended, its pods were asked for directly.
  std::optional<MeasureRule> rule;  // Of a trial, as are the four below.
  Measurement reported;
  Measurement printed;
  Measurement inferred;
  Measurement scalars;  // Of TensorBoard's files.
  std::string parked;   // Why an event could not be folded. A parked job decides nothing.

  const std::string& name() const { return object.name(); }
  const std::string& ns() const { return object.ns(); }
  std::string_view objective() const { return rule ? std::string_view(rule->objective) : ""; }
  const RunPolicy& policy() const { return object.spec->policy; }
  bool suspended() const { return policy().suspend; }
  bool is_run_elsewhere() const { return policy().managed_by == names::kMultiKueue; }
  bool is_batch_job() const { return object.kind() == names::kBatchJob; }
  bool is_legacy() const { return is_legacy_kind(object.kind()); }
  // Its pods are not a JobSet's, but a batch Job's or the stock v1 operator's; `job_set` only describes them.
  bool has_stand_in() const { return job_set.uid() == uid; }
  int64_t index_in_job(const Pod& pod) const { return is_legacy() ? 0 : pod.index; }
  // Pruned or Stopped, for a trial that was suspended for good; else empty.
  std::string stop_reason() const { return suspended() ? object.annotation(names::kStoppedAnnotation) : ""; }
  std::string queue() const {
    return workload && !workload->queue.empty() ? workload->queue : object.label(names::kQueueLabel);
  }
  std::string study_name() const {
    return or_else(object.label(names::kExperimentLabel), object.label(names::kOptimizationJobLabel));
  }
  bool has_live_pod() const {
    return std::ranges::any_of(pods, [](const auto& item) { return item.second.live(); });
  }
  bool managed() const { return pin && pin->settings.manage; }
  bool has_job_set() const { return !job_set.is_null() && !job_set_gone; }
  // Its JobSet is being replaced, and whatever becomes of that one says nothing about the job.
  bool is_recovering() const {
    const RecoveryDecision* decision = recovery.decision_on(job_set.uid());
    return decision != nullptr && decision->retries;
  }
  int64_t job_set_restarts() const { return job_set.status->restarts; }
  int64_t attempt_count() const { return archived_count + static_cast<int64_t>(attempts.size()); }
  int64_t resumes() const { return static_cast<int64_t>(suspensions.size()) - (suspended() ? 1 : 0); }
  Millis resumed_or_created_at() const { return resumes() > 0 ? suspensions[resumes() - 1].to : created_at; }

  // Where a deadline counts from. The JobSet tells of a resume that this store did not see.
  Millis active_since() const {
    if (!recovery.decisions.empty()) return resumed_or_created_at();
    return std::max(resumed_or_created_at(), job_set.condition_since("Suspended", "False"));
  }

  bool has_fired(const std::string& timer, Millis at) const {
    const auto fired = fired_timers.find(timer);
    return fired != fired_timers.end() && fired->second == at;
  }

  // Whether the object itself says that it is over, so that no controller has anything left to tell.
  bool concluded() const {
    return deleted_at != 0 || object.condition(success_type(object.kind())) != nullptr ||
           object.condition("Failed") != nullptr;
  }

  using IsRecord = void;
  static void fields(auto& self, auto visit) {
    visit("archivedAttempts", self.archived_attempts);
    visit("archivedCount", self.archived_count);
    visit("archivedRestarts", self.archived_restarts);
    visit("archivedUntil", self.archived_until);
    visit("attempts", self.attempts);
    visit("createdAt", self.created_at);
    visit("deletedAt", self.deleted_at);
    visit("droppedGpuHours", self.dropped_gpu_hours);
    visit("droppedLostHours", self.dropped_lost_hours);
    visit("droppedRunTime", self.dropped_run_time);
    visit("droppedSeconds", self.dropped_seconds);
    visit("droppedStartedAt", self.dropped_started_at);
    visit("earlierRestarts", self.earlier_restarts);
    visit("effectResults", self.effect_results);
    visit("firedTimers", self.fired_timers);
    visit("firstPosition", self.first_position);
    visit("gaps", self.gaps);
    visit("inferred", self.inferred);
    visit("jobRestarts", self.job_restarts);
    visit("jobSet", self.job_set);
    visit("jobSetGone", self.job_set_gone);
    visit("jobSetVanished", self.job_set_vanished);
    visit("lastArchived", self.last_archived);
    visit("managedSince", self.managed_since);
    visit("nodeProblems", self.node_problems);
    visit("notes", self.notes);
    visit("object", self.object);
    visit("outcome", self.outcome);
    visit("outputCursors", self.output_cursors);
    visit("outputErased", self.output_erased);
    visit("parked", self.parked);
    visit("pin", self.pin);
    visit("placementShrank", self.placement_shrank);
    visit("pods", self.pods);
    visit("podsListed", self.pods_listed);
    visit("position", self.position);
    visit("printed", self.printed);
    visit("progress", self.progress);
    visit("recovery", self.recovery);
    visit("reported", self.reported);
    visit("resizes", self.resizes);
    visit("resumesAtJobSet", self.resumes_at_job_set);
    visit("rhythm", self.rhythm);
    visit("rule", self.rule);
    visit("scalars", self.scalars);
    visit("seenReports", self.seen_reports);
    visit("service", self.service);
    visit("serviceLostAt", self.service_lost_at);
    visit("stalls", self.stalls);
    visit("startInDoubt", self.start_in_doubt);
    visit("statusWrittenAt", self.status_written_at);
    visit("submitter", self.submitter);
    visit("suspensions", self.suspensions);
    visit("tags", self.tags);
    visit("time", self.time);
    visit("uid", self.uid);
    visit("unobservedUntil", self.unobserved_until);
    visit("warnings", self.warnings);
    visit("work", self.work);
    visit("workload", self.workload);
  }
  bool operator==(const Job&) const = default;
};

}  // namespace trainledger::reduce
