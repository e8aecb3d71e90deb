#include <fmt/core.h>

#include "services/kinds/replicas.h"
#include "services/model/strings.h"
#include "services/reduce/conditions.h"
#include "services/reduce/diagnosis.h"
#include "services/reduce/legacy.h"

namespace trainledger::reduce {
namespace {

// When rank 0 of a job with a Master, or else any rank, first ran in this attempt; 0 if it has not.
Millis running_since(const Job& job) {
  Millis since = 0;
  for (const auto& [uid, record] : job.pods) {
    if (record.attempt == job.attempt_count() && (record.pod.index == 0 || !job.object.spec->has_master()))
      since = earliest(since, record.started_at);
  }
  return since;
}

// When a pod failed whose rank does not run again yet; 0 if there is none.
Millis restarting_since(const Job& job) {
  std::map<int64_t, Millis> failed;
  for (const auto& [uid, record] : job.pods) {
    if (record.attempt == job.attempt_count() && record.pod.phase == PodPhase::kFailed && record.fault)
      failed[record.pod.index] = std::max(failed[record.pod.index], record.ended_at);
  }
  Millis since = 0;
  for (const PodRecord* record : current_pods(job)) {
    if (record->pod.phase == PodPhase::kFailed || record->pod.phase == PodPhase::kPending)
      since = earliest(since, failed[record->pod.index]);
  }
  return since;
}

std::string final_message(const Note& note) { return note.reason + ": " + note.message; }

// They stay as they are, except that a pod's failure can be seen after that of its JobSet.
Conditions final_conditions(const Job& job) {
  Conditions conditions = job.object.status->conditions;
  if (!job.outcome) return conditions;
  for (Condition& item : conditions) {
    if (item.type != "Failed" || item.message != condition_message(final_message(job.outcome->note))) continue;
    if (const Diagnosis diagnosis = diagnose(job); diagnosis.pod != nullptr && diagnosis.pod->fault)
      item.message = condition_message(final_message(diagnosis.note));
  }
  return conditions;
}

// The last one is what kubectl shows as the job's state.
Conditions legacy_conditions(const Job& job) {
  if (job.concluded()) return final_conditions(job);
  const std::string& kind = job.object.kind();
  Conditions conditions;
  const auto add = [&](const char* type, bool status, const Note& note) {
    conditions.push_back(dated_condition_of(type, status, note));
  };
  const auto note = [&](const char* state, Millis since) {
    return Note{kind + state, fmt::format("{} {} is {}", kind, job.name(), lower(state)), since};
  };
  const Diagnosis diagnosis = diagnose(job);
  const Millis running = running_since(job);
  add("Created", true, note("Created", job.created_at));
  if (job.resumes() > 0 && !job.suspended()) add("Suspended", false, note("Resumed", job.resumed_or_created_at()));
  if (job.outcome) {
    const char* ending = job.outcome->succeeded ? "Succeeded" : "Failed";
    const Millis ended = job.outcome->note.since;
    if (running != 0) add("Running", false, note("Running", ended));
    add(ending, true, {kind + ending, final_message(diagnosis.note), ended});
  } else if (job.suspended()) {
    if (running != 0) add("Running", false, note("Suspended", job.suspensions.back().from));
    add("Suspended", true, note("Suspended", job.suspensions.back().from));
  } else {
    const Millis recovering = job.is_recovering() ? diagnosis.note.since : 0;
    if (const Millis failed = recovering == 0 && retries_of(job) > 0 ? restarting_since(job) : recovering;
        failed != 0) {
      add("Restarting", true, note("Restarting", failed));
    } else if (running != 0 && job.attempts.back().resumes == job.resumes()) {
      add("Running", true, note("Running", running));
    }
    if (diagnosis.stuck && diagnosis.note.reason != reasons::kStalled)
      add(names::kStuckCondition, true, diagnosis.note);
  }
  return conditions;
}

ReplicaCounts counts_of(const Job& job, const Replicas& replicas) {
  ReplicaCounts counts;
  for (const PodRecord* record : current_pods(job)) {
    const Pod& pod = record->pod;
    if (pod.replicated_job != replicas.type) continue;
    if (pod.phase == PodPhase::kFailed) ++counts.failed;
    if (pod.phase == PodPhase::kSucceeded) ++counts.succeeded;
    if (pod.phase == PodPhase::kRunning && record->live() && !job.outcome) ++counts.active;
  }
  // Those that still run when the job succeeds count as having succeeded.
  if (job.outcome && job.outcome->succeeded) counts.succeeded = replicas.count - counts.failed;
  std::vector<std::string> selector;
  for (const auto& [key, value] : legacy::labels_of(job.object.kind(), job.name(), replicas.type))
    selector.push_back(key + "=" + value);
  counts.selector = join(selector, ",");
  return counts;
}

}  // namespace

JobStatus legacy_status(const Job& job) {
  // Pods that are cleared away change nothing.
  if (job.concluded() && !job.has_job_set()) return *job.object.status;
  JobStatus status{.conditions = legacy_conditions(job)};
  if (!job.suspended()) status.started_at = whole_seconds(job.active_since());
  if (job.outcome) status.completed_at = whole_seconds(job.outcome->note.since);
  for (const Replicas& replicas : job.object.spec->replicas) status.replicas[replicas.key] = counts_of(job, replicas);
  return status;
}

}  // namespace trainledger::reduce
