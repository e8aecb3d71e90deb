#include "services/reduce/summary.h"

#include <algorithm>
#include <cmath>
#include "services/model/arguments.h"
#include "services/model/mask.h"
#include "services/reduce/diagnosis.h"
#include "services/reduce/goodput.h"
#include "services/reduce/legacy.h"
#include "services/reduce/options.h"
#include "services/reduce/usage.h"

namespace trainledger::reduce {
namespace {

double rounded_hours(double hours) { return std::round(hours * 1e9) / 1e9; }

PodSummary pod_summary(const PodRecord& record) {
  const Pod& pod = record.pod;
  const bool stopped = record.stop_asked_at != 0 && !record.fault && !record.live();
  PodSummary summary{.name = pod.name,
                     .uid = pod.uid,
                     .replicated_job = pod.replicated_job,
                     .job_index = pod.job_index,
                     .rank = record.first_rank(),
                     .processes = record.processes,
                     .attempt = record.attempt,
                     .node = pod.node,
                     .phase = stopped                       ? PodPhase::kStopped
                              : record.gone && !pod.ended() ? PodPhase::kFailed
                                                            : pod.phase,
                     .reason = pod.unscheduled.reason,
                     .created_at = pod.created_at,
                     .started_at = record.started_at,
                     .finished_at = record.ended_at};
  for (const Container& container : pod.containers) {
    summary.containers.push_back(container.name);
    summary.restarts += container.restarts;
    if (is_held_up(container)) summary.reason = container.waiting.reason;
    if (container.exit && !container.init && summary.exit_code.value_or(0) == 0)
      summary.exit_code = container.exit->code;
  }
  if (record.fault && summary.phase == PodPhase::kFailed) {
    summary.reason = record.fault->exit.reason;
    if (record.fault->exit.code != 0) summary.exit_code = record.fault->exit.code;
  }
  return summary;
}

FailureSummary failure_summary(const Failure& failure) {
  const PodRecord& record = *failure.record;
  const bool has_code = record.fault && record.fault->exit.code != 0;
  FailureSummary summary{.reason = failure.note.reason,
                         .message = mask_text(failure.note.message),
                         .at = failure.note.since,
                         .failure_class = failure.failure_class,
                         .evidence = failure.evidence,
                         .pod = record.pod.name,
                         .rank = record.blamed_rank(),
                         .node = record.pod.node,
                         .container = record.fault ? record.fault->container : "",
                         .exit_code = has_code ? std::optional(record.fault->exit.code) : std::nullopt,
                         .last_output = record.saved_output ? mask_text(record.saved_output->text.value_or("")) : ""};
  if (failure.is_told_by_output) {
    summary.cause = mask_text(record.saved_output->cause);
    summary.hint = record.match() != nullptr ? mask_text(record.match()->hint) : "";
    summary.message += summary.message_ending();
  }
  return summary;
}

ProgressSummary progress_summary(const Job& job) {
  const Sample& latest = job.progress.latest;
  // A reporter's last call is often dropped, so a job that succeeded may have stopped short of 100.
  const bool complete = job.outcome && job.outcome->succeeded && latest.percentage;
  StringMap metrics = latest.metrics;
  for (const auto& setting : latest.settings) {
    if (metrics.size() < kMaxMetrics) metrics.insert(setting);
  }
  return {
      .percentage = complete ? 100 : latest.percentage,
      .estimated_remaining_seconds = job.outcome || job.suspended() ? std::nullopt : latest.remaining_seconds,
      .diverged = job.progress.diverged(job.objective()),
      .step = latest.step,
      .metrics = std::move(metrics),
      .samples = job.progress.samples,
      .slow_since = job.rhythm.pace.is_slow && !job.outcome ? std::optional(job.rhythm.pace.dropped_at) : std::nullopt,
      .updated_at = latest.time};
}

std::vector<std::string> warnings_of(const Job& job) {
  std::vector<std::string> warnings;
  for (const auto& [key, warning] : job.warnings) {
    if (warning.note.reason == reasons::kNotHonoured) warnings.push_back(mask_text(warning.note.message));
  }
  if (const std::string divergence = describe_divergence(job); !divergence.empty())
    warnings.push_back("the job has diverged: " + divergence);
  if (job.rhythm.pace.is_slow && !job.outcome) warnings.push_back("the job is slow: " + describe_pace(job));
  if (const RecoveryDecision* decision = job.recovery.decision_on(job.job_set.uid());
      decision != nullptr && !decision->retries)
    warnings.push_back("recovery has given up: " + decision->verdict);
  return warnings;
}

void add_totals(const Job& job, JobSummary& summary) {
  summary.started_at = job.dropped_started_at;
  Millis run_time = job.dropped_run_time;
  double gpu_hours = job.dropped_gpu_hours, lost_hours = job.dropped_lost_hours;
  for (const AttemptSummary& attempt : summary.attempts) {
    summary.started_at = earliest(summary.started_at, attempt.started_at);
    run_time += attempt.run_time();
    gpu_hours += attempt.gpu_hours;
    lost_hours += attempt.gpu_hours_lost;
  }
  summary.run_seconds = static_cast<double>(run_time) / kSecond;
  summary.gpu_hours = rounded_hours(gpu_hours);
  summary.gpu_hours_lost = rounded_hours(lost_hours);
  summary.goodput = goodput_of(job, summary);
}

std::optional<RecoverySummary> recovery_summary(const Job& job) {
  const Recovery& recovery = job.recovery;
  if (!wants_recovery(job) && recovery.decisions.empty()) return std::nullopt;
  RecoverySummary summary{.acts = recovers(job) || recovery.retries > 0,
                          .retries = recovery.retries,
                          .counted_retries = recovery.counted_retries};
  if (recovery.plan) summary.excluded_nodes = recovery.plan->excluded;
  if (!recovery.decisions.empty())
    summary.last_decision = recovery.decisions.back().evidence + ": " + recovery.decisions.back().verdict;
  if (const Millis silence = job.outcome || !is_stall_a_hang(job) ? 0 : allowed_silence(job); silence != 0)
    summary.hang_after_seconds = silence / kSecond;
  return summary;
}

StringMap parameters_of(const Job& job) {
  const ContainerSpec* main = main_container(job);
  StringMap parameters = main != nullptr ? parameters_in(*main) : StringMap();
  add_assignment(job.object.annotation(names::kAssignmentAnnotation), parameters);
  return parameters;
}

}  // namespace

const ContainerSpec* main_container(const Job& job) {
  const auto& all = job.job_set.spec->replicated_jobs;
  const ReplicatedJob& trainer = job.job_set.trainer();
  const std::vector<Replicas>& replicas = job.object.spec->replicas;
  const std::vector<ContainerSpec>& containers = (!replicas.empty() ? job.job_set.replicated_job(replicas.front().type)
                                                  : trainer.name.empty() && !all.empty() ? all.front()
                                                                                         : trainer)
                                                     .containers;
  const std::string name = job.rule && job.rule->container != names::kCollectorContainer ? job.rule->container
                           : replicas.empty()                                            ? names::kTrainerContainer
                                              : replicas.front().main_container;
  const auto named = std::ranges::find(containers, name, &ContainerSpec::name);
  return named != containers.end() ? &*named : containers.empty() ? nullptr : &containers.front();
}

AttemptSummary summary_of(const Job& job, const Attempt& attempt) {
  AttemptSummary summary{.number = attempt.number, .cause = attempt.cause, .outcome = attempt.outcome};
  Millis ended = 0;
  bool live = attempt.outcome == AttemptOutcome::kActive;
  for (const PodRecord* record : attempt.pods) {
    const Pod& pod = record->pod;
    summary.created_at = earliest(summary.created_at, pod.created_at);
    summary.started_at = earliest(summary.started_at, record->started_at);
    ended = std::max(ended, record->ended_at);
    live = live || (record->live() && !job.outcome);
    if (pod.node.empty()) continue;
    summary.nodes.insert(pod.node);
    const Millis held = std::max<Millis>((record->live() ? job.time : record->ended_at) - pod.scheduled_at, 0);
    summary.gpu_hours += static_cast<double>(pod.gpus) * static_cast<double>(held) / kHour;
  }
  if (ended == 0 && job.outcome) ended = job.outcome->note.since;
  summary.finished_at = live ? 0 : ended;
  summary.gpu_hours = rounded_hours(summary.gpu_hours);
  if (attempt.failure) summary.failure = failure_summary(*attempt.failure);
  add_time_spent(job, attempt, summary);
  summary.gpu_hours_lost = rounded_hours(summary.gpu_hours_lost);
  if (const Stint* stint = job.work.stint_of(attempt.number); stint != nullptr && stint->first_step) {
    summary.resumed_from_step = stint->resumed_from;
    summary.last_step = stint->last_step;
  }
  return summary;
}

JobSummary summary_of(const Job& job) {
  const Diagnosis diagnosis = diagnose(job);
  JobSummary summary{.kind = job.object.kind(),
                     .ns = job.ns(),
                     .name = job.name(),
                     .uid = job.uid,
                     .labels = job.object.labels(),
                     .runtime = job.object.spec->runtime,
                     .submitter = job.submitter,
                     .parameters = parameters_of(job),
                     .code = job.object.label(names::kCodeLabel),
                     .notes = mask_text(job.notes),
                     .tags = job.tags.value_or(std::vector<std::string>()),
                     .managed = job.managed(),
                     .phase = diagnosis.phase,
                     .reason = diagnosis.note.reason,
                     .message = mask_text(diagnosis.note.message),
                     .since = diagnosis.note.since,
                     .stuck = diagnosis.stuck,
                     .warnings = warnings_of(job),
                     .deleted = job.deleted_at != 0,
                     .deleted_at = job.deleted_at,
                     .created_at = job.created_at,
                     .finished_at = job.outcome ? job.outcome->note.since : 0,
                     .progress = progress_summary(job),
                     .restarts = job.recovery.retries + job.earlier_restarts + job.job_set_restarts() +
                                 job_restarts_of(job) + (job.is_legacy() ? restarts_of(job) : 0),
                     .checkpoint = job.work.newest_checkpoint(),
                     .recovery = recovery_summary(job),
                     .attempts = job.archived_attempts,
                     .position = job.position};
  if (const std::string& study = job.object.label(names::kStudyLabel); !study.empty())
    summary.study = {job.study_name(), study};
  if (const PodRecord* culprit = diagnosis.pod)
    summary.culprit = {culprit->pod.name, culprit->blamed_rank(), culprit->pod.node};
  summary.pods.reserve(job.pods.size());
  for (const Attempt& attempt : attempts_of(job)) {
    summary.attempts.push_back(summary_of(job, attempt));
    for (const PodRecord* record : attempt.pods) {
      summary.pods.push_back(pod_summary(*record));
      if (record->live() && !record->pod.node.empty()) summary.gpus_held += record->pod.gpus;
    }
  }
  if (diagnosis.phase == Phase::kFailed && !summary.attempts.empty()) summary.failure = summary.attempts.back().failure;
  // The outcome was logged without it, since output may come later, may be erased, and is not for everyone.
  if (summary.failure) summary.message += summary.failure->message_ending();
  add_totals(job, summary);
  return summary;
}

}  // namespace trainledger::reduce
