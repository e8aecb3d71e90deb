#include "services/local/batch_job.h"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "services/json/objects.h"
#include "services/local/kubelet.h"
#include "services/render/failure_policy.h"

namespace trainledger::local {
namespace {

void count_failures(const reduce::Pods& pods, BatchJob& job) {
  const Json& spec = job_spec(*job.replicated);
  int64_t counted = 0, all = 0;
  Millis latest = 0;
  for (const reduce::PodRecord* record : pods) {
    if (record->stop_asked_at != 0) continue;
    for (const Container& container : record->pod.containers) {
      if (!record->live() || container.sidecar || !container.last_exit) continue;
      counted += container.restarts + (container.running_since == 0 && !container.exit ? 1 : 0);
      latest = std::max(latest, container.last_exit->finished_at);
    }
    if (record->pod.phase != PodPhase::kFailed) continue;
    const std::string action = render::pod_failure_action(spec, record->pod);
    if (action == "FailJob" || action == "FailIndex") {
      job.failure = {"PodFailurePolicy", fmt::format("pod {} matches a FailJob rule", record->pod.name),
                     record->ended_at};
    }
    counted += action == "Ignore" ? 0 : 1;
    latest = std::max(latest, record->ended_at);
    job.create_at = latest + back_off(all++);
  }
  if (!job.failure && counted > integer(field(spec, "backoffLimit"), render::kDefaultBackoffLimit)) {
    job.failure = {"BackoffLimitExceeded", "Job has reached the specified backoff limit", latest};
  }
}

void evaluate(const reduce::Job& owner, const reduce::Pods& pods, Millis now, BatchJob& job) {
  std::set<int64_t> succeeded, taken;
  int64_t running = 0;
  Millis created = 0;
  for (const reduce::PodRecord* record : pods) {
    const Pod& pod = record->pod;
    if (pod.phase == PodPhase::kSucceeded && record->stop_asked_at == 0) succeeded.insert(owner.index_in_job(pod));
    if (record->live()) taken.insert(owner.index_in_job(pod));
    if (record->live() && pod.phase == PodPhase::kRunning && pod.deleting_at == 0) ++running;
    if (pod.created_at >= owner.resumed_or_created_at()) created = earliest(created, pod.created_at);
  }
  const int64_t wanted = parallelism_of(*job.replicated);
  for (int64_t rank = 0; rank < wanted; ++rank) {
    if (!succeeded.contains(rank) && !taken.contains(rank)) job.missing.push_back(rank);
  }
  job.has_pods = !pods.empty();
  job.complete = std::ssize(succeeded) >= wanted;
  if (job.complete) return;

  count_failures(pods, job);
  const int64_t seconds = integer(field(job_spec(*job.replicated), "activeDeadlineSeconds"));
  if (seconds > 0 && created != 0) job.deadline = created + seconds * kSecond;
  if (!job.failure && job.deadline != 0 && now >= job.deadline)
    job.failure = {"DeadlineExceeded", "Job was active longer than specified deadline", job.deadline};
  job.active = !job.failure && !taken.empty();
  job.ready = !job.failure && running + std::ssize(succeeded) >= wanted;
}

}  // namespace

std::vector<BatchJob> batch_jobs(const reduce::Job& job, const Json& job_set, Millis now) {
  std::map<std::pair<std::string, int64_t>, reduce::Pods> pods;
  for (const auto& [uid, record] : job.pods) {
    const Pod& pod = record.pod;
    if (pod.job_set == job.job_set.uid() && pod.restart == job.job_set_restarts())
      pods[{pod.replicated_job, pod.job_index}].push_back(&record);
  }
  std::vector<BatchJob> jobs;
  for (const Json& replicated : replicated_jobs(job_set)) {
    const std::string& name = text(field(replicated, "name"));
    for (int64_t index = 0; index < replicas_of(replicated); ++index) {
      jobs.push_back({&replicated, index, fmt::format("{}-{}-{}", job.job_set.name(), name, index)});
      evaluate(job, pods[{name, index}], now, jobs.back());
    }
  }
  return jobs;
}

}  // namespace trainledger::local
