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

// Hands out the GPUs that no job holds, to jobs in the order in which it is asked.
class GpuQueue {
 public:
  explicit GpuQueue(const std::function<Devices(const reduce::Job&)>& gpus_for) : gpus_for_(gpus_for) {}

  // As with CPUs, a job keeps those of its last attempt until the next has them.
  void note_holder(const reduce::Job& job) {
    const bool going = !job.outcome && !job.suspended();
    for (const auto& [uid, record] : job.pods) {
      for (const std::string& device : record.pod.devices) {
        if (record.live()) in_use_[device] = job.uid;
        if (going && record.pod.created_at >= job.resumed_or_created_at() && record.attempt + 1 >= job.attempt_count())
          held_[device] = job.uid;
      }
    }
  }

  Placement place(const reduce::Job& job, bool is_holder) {
    std::vector<const Pod*> pods;
    int64_t demand = 0;
    for (const auto& [uid, record] : job.pods) {
      if (!is_waiting(record) || record.pod.gpus == 0) continue;
      pods.push_back(&record.pod);
      demand += record.pod.gpus;
    }
    const Devices pool = pods.empty() ? Devices() : gpus_for_(job);
    if (pool.empty()) return {};
    std::ranges::sort(pods, {},
                      [](const Pod* pod) { return std::tie(pod->replicated_job, pod->job_index, pod->index); });
    std::set<std::string> taken = is_holder ? std::set<std::string>() : awaited_;
    for (const auto* holders : {&in_use_, &held_}) {
      for (const auto& [device, holder] : *holders) {
        if (holder != job.uid) taken.insert(device);
      }
    }
    // A job whose pods share GPUs has no others for a pod that it replaces.
    std::set<std::string> with_own = taken;
    for (const auto& [device, holder] : in_use_) with_own.insert(device);
    auto assigned = assign_gpus(pods, pool, with_own);
    if (!assigned && with_own.size() >= pool.size()) assigned = assign_gpus(pods, pool, taken);
    if (!assigned) {
      awaited_.insert(pool.begin(), pool.end());
      return {fmt::format("Insufficient gpu: the job asks for {} and waits for earlier jobs to free some of {}", demand,
                          pool.size())};
    }
    for (const auto& [pod, devices] : *assigned) {
      for (const std::string& device : devices) in_use_[device] = job.uid;
    }
    return {.gpus = std::move(*assigned)};
  }

 private:
  const std::function<Devices(const reduce::Job&)>& gpus_for_;
  StringMap in_use_, held_;        // The job, by device.
  std::set<std::string> awaited_;  // By an earlier job.
};

}  // namespace

bool is_active(const reduce::Job& job) { return job.has_live_pod() || holds_cpus(job); }

std::map<std::string, Placement> schedule(const std::vector<const reduce::Job*>& jobs, int64_t budget_millis,
                                          const std::function<Devices(const reduce::Job&)>& gpus_for) {
  std::map<std::string, Placement> verdicts;
  GpuQueue gpus(gpus_for);
  for (const reduce::Job* job : jobs) gpus.note_holder(*job);
  std::map<Position, const reduce::Job*> queue;
  std::vector<const reduce::Job*> holders;
  for (const reduce::Job* job : jobs) {
    const bool waiting = std::ranges::any_of(job->pods, [](const auto& item) { return is_waiting(item.second); });
    if (holds_cpus(*job)) {
      holders.push_back(job);
      if (waiting) verdicts[job->uid] = gpus.place(*job, /*is_holder=*/true);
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
      verdicts[job->uid] = gpus.place(*job, /*is_holder=*/false);
      if (!verdicts[job->uid].why_not.empty()) continue;
      used += demand;
      idle = false;
    } else {
      // The words do not depend on the other jobs, so that a long queue is not logged again at each move.
      verdicts[job->uid].why_not = fmt::format(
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
