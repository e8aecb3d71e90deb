#include "services/local/scheduler.h"

#include <fmt/core.h>

#include <algorithm>

#include "services/json/objects.h"
#include "services/json/quantity.h"

namespace trainledger::local {
namespace {

// The most that the job needs at one time: initializers end before what waits for them starts.
int64_t demand_of(const reduce::Job& job) {
  const Json job_set = tree_of(job.job_set);
  int64_t before = 0, after = 0;
  for (const Json& replicated : replicated_jobs(job_set)) {
    const Json& jobs = replicated_jobs(job_set);
    const bool awaited = std::any_of(jobs.begin(), jobs.end(), [&](const Json& other) {
      return field(entry(field(other, "dependsOn"), text(field(replicated, "name"))), "status") == "Complete";
    });
    (awaited ? before : after) +=
        pod_count(replicated) * std::min<int64_t>(requested_by_pod(pod_spec(replicated), "cpu"), INT32_MAX);
  }
  return std::max(before, after);
}

bool is_waiting(const reduce::PodRecord& record) {
  return record.live() && record.pod.node.empty() && record.pod.deleting_at == 0;
}

// A job keeps its share between its stages and restarts, until it ends or is suspended.
bool holds_cpus(const reduce::Job& job) {
  const bool going = !job.outcome && !job.suspended();
  return std::ranges::any_of(job.pods, [&](const auto& item) {
    const Pod& pod = item.second.pod;
    return !pod.node.empty() && (item.second.live() || (going && pod.created_at >= job.resumed_or_created_at()));
  });
}

std::string cpus(int64_t millis) { return fmt::format("{:g}", static_cast<double>(millis) / 1000); }

}  // namespace

bool is_active(const reduce::Job& job) { return job.has_live_pod() || holds_cpus(job); }

StringMap schedule(const std::vector<const reduce::Job*>& jobs, int64_t budget_millis) {
  StringMap verdicts;
  std::map<Position, const reduce::Job*> queue;
  std::vector<const reduce::Job*> holders;
  for (const reduce::Job* job : jobs) {
    const bool waiting = std::ranges::any_of(job->pods, [](const auto& item) { return is_waiting(item.second); });
    if (holds_cpus(*job)) {
      holders.push_back(job);
      if (waiting) verdicts[job->uid] = "";
    } else if (waiting) {
      queue[job->first_position] = job;
    }
  }
  if (queue.empty()) return verdicts;

  int64_t used = 0;
  for (const reduce::Job* job : holders) used += demand_of(*job);
  bool idle = holders.empty();
  bool someone_waits = false;
  bool reserved = used > budget_millis;  // For a job that runs alone.
  for (const auto& [position, job] : queue) {
    const int64_t demand = demand_of(*job);
    const bool oversized = demand > budget_millis;
    const bool fits = oversized ? idle : used + demand <= budget_millis;
    if (fits && !reserved && (!someone_waits || demand == 0)) {
      verdicts[job->uid] = "";
      used += demand;
      idle = false;
    } else {
      // The words do not depend on the other jobs, so that a long queue is not logged again at each move.
      verdicts[job->uid] = fmt::format(
          "Insufficient cpu: the job asks for {} and waits for {} this machine's CPU budget of {} (--cpus)",
          cpus(demand), oversized ? "all other jobs to end, being larger than" : "earlier jobs to make room in",
          cpus(budget_millis));
      someone_waits = true;
    }
    reserved = reserved || oversized;
  }
  return verdicts;
}

}  // namespace trainledger::local
