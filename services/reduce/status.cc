#include "services/codec/codec.h"
#include "services/reduce/conditions.h"
#include "services/reduce/decide.h"
#include "services/reduce/diagnosis.h"
#include "services/reduce/legacy.h"

namespace trainledger::reduce {
namespace {

// Kubeflow's client takes a job for running only if it has no condition at all.
Conditions conditions_of(const Job& job) {
  if (job.concluded()) return job.object.status->conditions;
  Conditions conditions;
  const auto add = [&](const char* type, bool status, const Note& note) {
    conditions.push_back(condition_of(type, status, note));
  };
  if (job.outcome) {
    add(job.outcome->succeeded ? "Complete" : "Failed", true, job.outcome->note);
  } else if (job.suspended()) {
    add("Suspended", true, {"Suspended", "TrainJob is suspended", job.suspensions.back().from});
  } else {
    const Diagnosis diagnosis = diagnose(job);
    if (diagnosis.phase != Phase::kRunning && job.resumes() > 0)
      add("Suspended", false, {"Resumed", "TrainJob is resumed", job.resumed_or_created_at()});
    if (diagnosis.stuck && diagnosis.note.reason != reasons::kStalled)
      add(names::kStuckCondition, true, diagnosis.note);
  }
  return conditions;
}

JsonText trainer_status(const Sample& latest, bool suspended) {
  TrainerStatus status{.updated_at = whole_seconds(latest.time), .progress_percentage = latest.percentage};
  if (latest.remaining_seconds && !suspended)
    status.estimated_remaining_seconds = std::min<int64_t>(*latest.remaining_seconds, INT32_MAX);
  for (const auto& [name, value] : latest.metrics) status.metrics.push_back({name, value});
  return JsonText(codec::encode(status));
}

}  // namespace

JobStatus desired_status(const Job& job) {
  if (job.is_legacy()) return legacy_status(job);
  JobStatus status{.conditions = conditions_of(job), .jobs = job.job_set.status->counts};
  // Kueue frees a preempted job's quota only once it shows nothing active.
  if (job.is_recovering() && job.job_set_gone && !job.has_live_pod()) {
    for (JobCounts& counts : status.jobs) counts.active = counts.ready = 0;
  }
  if (job.progress.samples > 0) status.trainer_status = trainer_status(job.progress.latest, job.suspended());
  return status;
}

}  // namespace trainledger::reduce
