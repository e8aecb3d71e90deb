#include "services/reduce/condition_message.h"
#include "services/reduce/decide.h"
#include "services/reduce/diagnosis.h"
#include "services/reduce/legacy.h"

namespace trainledger::reduce {
namespace {

// Kubeflow's client takes a job for running only if it has no condition at all.
Json conditions_of(const Job& job) {
  if (job.concluded()) return field(job.object, "status", "conditions");
  Json conditions = Json::array();
  const auto add = [&](const char* type, bool status, const Note& note) {
    conditions.push_back(
        make_condition(type, status, note.reason, condition_message(note.message), whole_seconds(note.since)));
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

Json trainer_status(const Sample& latest, bool suspended) {
  Json status = {{"lastUpdatedTime", format_time(whole_seconds(latest.time))}};
  if (latest.percentage) status["progressPercentage"] = *latest.percentage;
  if (latest.remaining_seconds && !suspended)
    status["estimatedRemainingSeconds"] = std::min<int64_t>(*latest.remaining_seconds, INT32_MAX);
  for (const auto& [name, value] : latest.metrics) status["metrics"].push_back({{"name", name}, {"value", value}});
  return status;
}

}  // namespace

Json desired_status(const Job& job) {
  if (job.is_legacy()) return legacy_status(job);
  Json status = Json::object();
  if (Json conditions = conditions_of(job); !conditions.empty()) status["conditions"] = std::move(conditions);
  for (const Json& counts : field(job.job_set, "status", "replicatedJobsStatus")) {
    Json mirrored = pick(counts, {"name"});
    for (const char* count : {"ready", "succeeded", "failed", "active", "suspended"})
      mirrored[count] = integer(field(counts, count));
    status["jobsStatus"].push_back(std::move(mirrored));
  }
  if (job.progress.samples > 0) status["trainerStatus"] = trainer_status(job.progress.latest, job.suspended());
  return status;
}

}  // namespace trainledger::reduce
