#include "services/reduce/resize.h"

#include <algorithm>
#include <numeric>
#include "services/reduce/attempts.h"
#include "services/reduce/options.h"
#include "services/render/job_objects.h"

namespace trainledger::reduce {
namespace {

constexpr Millis kShrinkWait = 3 * kMinute;

int64_t pods_in(const JobSet& job_set) {
  const auto& all = job_set.spec->replicated_jobs;
  return std::transform_reduce(all.begin(), all.end(), int64_t{0}, std::plus(), std::mem_fn(&ReplicatedJob::pod_count));
}

}  // namespace

bool has_outgrown_job_set(const Job& job) {
  return job.pin && job.pin->resizes > 0 && !job.job_set.is_null() && !job.has_stand_in() &&
         pods_in(desired_job_set(job)) != pods_in(job.job_set);
}

void decide_shrinking(const Job& job, Decision& decision) {
  if (job.recovery.decisions.empty() || job.is_legacy() || job.suspended() || !job.has_job_set()) return;
  const auto least = parse_integer(option_of(job, names::kMinNodesAnnotation));
  if (!least || !recovers(job) || job.is_recovering() || has_outgrown_job_set(job)) return;
  int64_t pods = 0, unplaced = 0;
  Millis waiting_since = 0;
  for (const PodRecord* record : current_pods(job)) {
    // Under MPI the trainer is the launcher.
    if (!record->live() ||
        (!is_trainer_pod(job, record->pod) && record->pod.replicated_job != names::kTrainerContainer))
      continue;
    ++pods;
    if (record->pod.unscheduled.reason != "Unschedulable") continue;
    ++unplaced;
    waiting_since = earliest(waiting_since, record->pod.created_at);
  }
  const int64_t asked = job.object.spec->trainer_nodes;
  const int64_t placed = (asked > 0 ? asked : pods) - unplaced;
  if (unplaced == 0 || placed < *least) return;
  if (job.time < waiting_since + kShrinkWait) {
    decision.timers["shrink"] = waiting_since + kShrinkWait;
    return;
  }
  decision.effects.push_back(
      effect_on(Effect::Action::kUpdate, job.object.head, render::size_patch(job.object, placed)));
}

}  // namespace trainledger::reduce
