#include "tests/recovery/core.h"
#include <fmt/core.h>
#include "services/codec/objects.h"
#include "services/codec/observations.h"
#include "services/json/objects.h"
#include "services/reduce/recovery.h"
#include "services/render/render.h"

namespace trainledger::test {

Core::Core(int64_t ranks, int64_t cluster_nodes) : cluster_nodes_(cluster_nodes) {
  Json job =
      train_job(fmt::format("trainer: {{numNodes: {}, resourcesPerNode: {{limits: {{nvidia.com/gpu: 8}}}}}}", ranks));
  job["metadata"]["annotations"][names::kRecoveryAnnotation] = "true";
  observe(observation_of(job).value());
  const auto find_runtime = [](const JobObject&) {
    return codec::object_in<Manifest>(dump(runtime("jax-distributed")));
  };
  fold(reduce::pin_for(job_, {.manage = true, .learns_rhythm = true}, find_runtime).value());
}

void Core::observe(const Observation& seen) {
  if (auto update = reduce::update_from(job_, seen))
    fold(seen.deleted ? JobEvent(ObjectDeleted{std::move(*update)}) : ObjectObserved{std::move(*update)});
}

reduce::History Core::fold(JobEvent body) {
  reduce::History history = reduce::reduce(job_, {++position_, now, "job-1", "", std::move(body)});
  if (!job_.parked.empty()) throw std::logic_error(job_.parked);
  return history;
}

void Core::set_node(const std::string& name, const Note& problem) { node_problems_[name] = problem; }

reduce::Fleet Core::fleet() const {
  return {records_, cluster_nodes_,
          std::ranges::count_if(node_problems_, [](const auto& item) { return !item.second.reason.empty(); })};
}

void Core::show_nodes() {
  const std::vector<std::string> keys = reduce::context_of(job_);
  for (const auto& [name, problem] : node_problems_) {
    if (std::ranges::binary_search(keys, object_key(names::kNode, "", name)))
      observe({.kind = names::kNode, .name = name, .state = problem, .deleted = problem.reason.empty()});
  }
}

void Core::record_strikes() {
  while (const auto recorded = reduce::strike_for(job_, fleet(), now)) {
    records_[recorded->record.name] = recorded->record;
    quarantines_ += recorded->change == NodeChange::kQuarantined ? 1 : 0;
  }
}

reduce::Decision Core::decide() {
  show_nodes();
  while (auto event = reduce::decision_event_for(job_, fleet(), now, /*informed=*/true)) fold(std::move(*event));
  record_strikes();
  reduce::Decision decision = reduce::decide(job_);
  // Neither the job's status nor its Service bears on its recovery.
  std::erase_if(decision.timers, [](const auto& timer) { return timer.first == "status" || timer.first == "service"; });
  std::erase_if(decision.effects,
                [](const Effect& effect) { return effect.kind != names::kJobSet && effect.kind != names::kPod; });
  return decision;
}

Json Core::create_job_set(const Effect& effect) {
  Json job_set = tree_of(effect.body);
  job_set["metadata"]["uid"] = fmt::format("jobset-{}", ++made_);
  job_set["metadata"]["creationTimestamp"] = format_time(whole_seconds(now));
  observe(observation_of(job_set).value());
  return job_set;
}

Pod Core::new_pod(int64_t rank) {
  const std::string uid = fmt::format("{:016x}", stable_hash(std::to_string(++made_)) * 0x9E3779B97F4A7C15U);
  return {.uid = uid,
          .name = "train-" + uid,
          .job_set = job_.job_set.uid(),
          .replicated_job = "node",
          .index = rank,
          .phase = PodPhase::kPending,
          .created_at = whole_seconds(now),
          .gpus = 8,
          .containers = {{.name = "node"}}};
}

}  // namespace trainledger::test
