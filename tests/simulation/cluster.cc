#include "tests/simulation/cluster.h"

#include <fmt/core.h>

#include "services/codec/observations.h"
#include "services/kinds/manifests.h"

namespace trainledger::simulation {
namespace {

constexpr std::array kNodes = {"gpu-0", "gpu-1", "gpu-2"};

std::string key_of(const Json& object) { return kind_of(object) + "/" + name_of(object); }

const Json& ending_of(const Json& runner) {
  for (const char* type : {"Completed", "Complete"}) {
    if (const Json& found = condition(runner, type); !found.is_null()) return found;
  }
  return condition(runner, "Failed");
}

}  // namespace

void Cluster::record(Json& object, bool deleted) {
  object["metadata"]["resourceVersion"] = std::to_string(++version_);
  if (auto seen = observation_of(object, deleted)) history_[seen->kind][version_] = std::move(*seen);
  if (!deleted && (kind_of(object) == names::kJobSet || kind_of(object) == names::kBatchJob))
    runs_.try_emplace(key_of(object));
}

Json Cluster::create(Json object) {
  if (objects_.contains(key_of(object))) return nullptr;
  object["metadata"]["uid"] = fmt::format("{}-{}", kind_of(object), version_ + 1);
  object["metadata"]["creationTimestamp"] = format_time(now_);
  present_uids_.insert(uid_of(object));
  if (const std::string& owner = owner_of(object); !owner.empty()) {
    dependents_[owner].insert(key_of(object));
    if (!present_uids_.contains(owner)) gone_owners_.insert(owner);
  }
  return update(std::move(object));
}

const Json* Cluster::find(const std::string& kind, const std::string& name) const {
  const auto found = objects_.find(kind + "/" + name);
  return found == objects_.end() ? nullptr : &found->second;
}

Json Cluster::update(Json object) {
  record(object, /*deleted=*/false);
  return objects_[key_of(object)] = object;
}

void Cluster::remove(const std::string& kind, const std::string& name) {
  const auto removed = objects_.extract(kind + "/" + name);
  if (!removed) return;
  runs_.erase(removed.key());
  present_uids_.erase(uid_of(removed.mapped()));
  gone_owners_.insert(uid_of(removed.mapped()));
  record(removed.mapped(), /*deleted=*/true);
}

bool Cluster::is_busy() const {
  return !gone_owners_.empty() || !terminating_.empty() || std::ranges::any_of(objects_, [&](const auto& item) {
    return has_nodes_ && kind_of(item.second) == names::kJobSet && is_terminating(item.second) &&
           !waits_for_lost_node(item.second);
  }) || std::ranges::any_of(runs_, [&](const auto& item) {
    return ending_of(objects_.at(item.first)).is_null() && !item.second.hangs &&
           !is_terminating(objects_.at(item.first));
  });
}

void Cluster::tick(bool faults, Millis duration) {
  now_ += duration;
  let_deleted_objects_go();
  collect_garbage();
  for (auto& [pod, ticks] : terminating_) {
    if (--ticks <= 0) remove(names::kPod, pod);
  }
  std::erase_if(terminating_, [](const auto& item) { return item.second <= 0; });
  for (auto next = runs_.begin(); next != runs_.end();) {
    const std::string key = (next++)->first;
    if (!control(objects_.at(key), runs_.at(key), faults)) runs_.erase(key);
  }
}

void Cluster::collect_garbage() {
  for (const auto& owner : std::exchange(gone_owners_, {})) {
    for (const auto& key : std::exchange(dependents_[owner], {})) {
      const auto found = objects_.find(key);
      if (found == objects_.end() || owner_of(found->second) != owner) continue;
      const Json object = found->second;
      remove(kind_of(object), name_of(object));
    }
    dependents_.erase(owner);
  }
}

bool Cluster::control(Json runner, Run& run, bool faults) {
  if (is_terminating(runner)) return false;
  if (const Json& ending = ending_of(runner); !ending.is_null()) {
    const int64_t ttl = integer(field(runner, "spec", "ttlSecondsAfterFinished"), -1);
    if (ttl >= 0 && now_ >= time_of(ending["lastTransitionTime"]) + ttl * kSecond) {
      expired_.insert(uid_of(runner));
      remove(kind_of(runner), name_of(runner));
    }
    return ttl >= 0 && objects_.contains(key_of(runner));
  }
  if (is_suspended(runner)) {
    remove(names::kPod, run.pod);
    return false;
  }
  const Json* pod = find(names::kPod, run.pod);
  if (pod == nullptr && run.succeeded) {
    finish(std::move(runner), /*succeeded=*/true);  // A Job counts a pod before it lets it go.
  } else if (pod == nullptr) {
    start_pod(runner, run);
  } else if (run.hangs) {
    // One that found no place is made anew once there is one.
    if (field(*pod, "status", "phase") == "Pending" && !node_for(runner).empty()) remove(names::kPod, run.pod);
  } else if (const auto plan = planned_restarts_.find(name_of(runner));
             plan != planned_restarts_.end() && plan->second > 0) {
    restart(std::move(runner), run);
  } else if (const std::string& phase = text(field(*pod, "status", "phase")); phase == "Running") {
    run_pod(*pod, run, faults);
  } else {
    finish(std::move(runner), phase == "Succeeded");
  }
  return true;
}

void Cluster::start_pod(const Json& runner, Run& run) {
  const std::string node = node_for(runner);
  run = {fmt::format("{}-{}", name_of(runner), version_), 1 + dice_.below(3)};
  Json labels = {{names::kTrialLabel, name_of(runner)}};
  if (kind_of(runner) == names::kJobSet) {
    const Json& replicated = replicated_jobs(runner).front();
    labels = {{names::kJobSetUidLabel, uid_of(runner)},
              {names::kReplicatedJobLabel, replicated["name"]},
              {names::kRestartLabel, std::to_string(integer(field(runner, "status", "restarts")))},
              {names::kCompletionIndex, "0"}};
    // Without its index, as one of several Workers starts.
    labels.update(pick(field(job_spec(replicated), "template", "metadata", "labels"), {names::kReplicaTypeLabel}));
  }
  Json pod = {{"kind", names::kPod}, {"metadata", {{"name", run.pod}, {"namespace", "default"}, {"labels", labels}}}};
  pod["metadata"]["ownerReferences"].push_back(owner_reference(runner));
  pod["spec"]["nodeName"] = node;
  pod["spec"]["containers"].push_back({{"name", "node"}, {"resources", {{"requests", {{"nvidia.com/gpu", "1"}}}}}});
  if (node.empty()) {
    run.hangs = true;
    pod["status"] = {
        {"phase", "Pending"},
        {"conditions", Json::array({make_condition("PodScheduled", false, "Unschedulable", "no node fits", now_)})}};
    create(std::move(pod));
    return;
  }
  pod["status"]["phase"] = "Running";
  pod["status"]["containerStatuses"].push_back(
      {{"name", "node"}, {"state", {{"running", {{"startedAt", format_time(now_)}}}}}});
  create(std::move(pod));
}

void Cluster::run_pod(Json pod, Run& run, bool faults) {
  output_[uid_of(pod)].push_back(static_cast<double>(dice_.below(1000)) / 1000);
  const std::string node = text(field(pod, "spec", "nodeName"));
  if (has_nodes_ && faults && dice_.percent(12)) {
    run.hangs = true;
    if (dice_.percent(50) && lost_nodes_.empty()) set_ready(node, false);
    return;
  }
  if (--run.seconds_left > 0) return;
  const bool fails = faults && dice_.percent(20);
  Json& status = pod["status"];
  Json& state = status["containerStatuses"][0]["state"];
  state = {{"terminated",
            {{"exitCode", fails ? 1 : 0},
             {"reason", fails ? "Error" : "Completed"},
             {"startedAt", state["running"]["startedAt"]},
             {"finishedAt", format_time(now_)}}}};
  status["phase"] = fails ? "Failed" : "Succeeded";
  run.succeeded = !fails;
  if (fails && dice_.percent(50)) status["reason"] = "Evicted";
  update(std::move(pod));
}

void Cluster::restart(Json runner, Run& run) {
  --planned_restarts_[name_of(runner)];
  runner["status"]["restarts"] = integer(field(runner, "status", "restarts")) + 1;
  runner = update(std::move(runner));
  Json pod = *find(names::kPod, run.pod);
  pod["metadata"]["deletionTimestamp"] = format_time(now_);
  update(std::move(pod));
  terminating_[run.pod] = dice_.percent(3) ? dice_.below(130) : 0;
  start_pod(runner, run);
}

bool Cluster::waits_for_lost_node(const Json& job_set) const {
  return std::ranges::any_of(objects_, [&](const auto& item) {
    const Json& pod = item.second;
    return owner_of(pod) == uid_of(job_set) && is_terminating(pod) &&
           lost_nodes_.contains(text(field(pod, "spec", "nodeName")));
  });
}

void Cluster::add_nodes() {
  has_nodes_ = true;
  for (const char* node : kNodes) create({{"kind", names::kNode}, {"metadata", {{"name", node}}}});
}

void Cluster::set_ready(const std::string& node, bool ready) {
  Json object = *find(names::kNode, node);
  object["status"]["conditions"] = Json::array({make_condition("Ready", ready, "Kubelet", "", now_)});
  update(std::move(object));
  if (!ready) {
    lost_nodes_[node] = now_ + dice_.one_of(std::array{5 * kSecond, 3 * kMinute, 3 * kHour});
    return;
  }
  lost_nodes_.erase(node);
  for (auto& [job, nodes] : unfenced_) nodes.erase(node);
}

// The first that is ready and not ruled out, as with a scheduler that packs.
std::string Cluster::node_for(const Json& runner) {
  const Json& pod = kind_of(runner) == names::kJobSet ? pod_spec(replicated_jobs(runner).front())
                                                      : field(runner, "spec", "template", "spec");
  const std::string ruled_out =
      dump(field(pod, "affinity", "nodeAffinity", "requiredDuringSchedulingIgnoredDuringExecution"));
  for (const char* node : kNodes) {
    if (!lost_nodes_.contains(node) && !contains(ruled_out, node)) return node;
  }
  return "";
}

void Cluster::ask_to_delete(const std::string& kind, const std::string& name, const Json& options) {
  Json object = *find(kind, name);
  if (const std::string& node = text(field(object, "spec", "nodeName"));
      field(object, "status", "phase") == "Running" && options.contains("gracePeriodSeconds") &&
      lost_nodes_.contains(node)) {
    for (const auto& [key, runner] : objects_) {
      if (uid_of(runner) == owner_of(object)) unfenced_[owner_of(runner)].insert(node);
    }
  }
  if (field(options, "propagationPolicy") != "Foreground") return remove(kind, name);
  object["metadata"].emplace("deletionTimestamp", format_time(now_));
  update(std::move(object));
}

// What is deleted in the foreground goes after its pods, and they take a while; on a lost node, for as long as it is.
void Cluster::let_deleted_objects_go() {
  for (const auto& [node, until] : std::map(lost_nodes_)) {
    if (until <= now_) set_ready(node, true);
  }
  for (const auto& [key, owner] : has_nodes_ ? objects_ : std::map<std::string, Json>()) {
    if (kind_of(owner) != names::kJobSet || !is_terminating(owner)) continue;
    bool has_pods = false;
    for (const std::string& dependent : dependents_[uid_of(owner)]) {
      if (!objects_.contains(dependent)) continue;
      has_pods = true;
      Json pod = objects_.at(dependent);
      if (!is_terminating(pod)) {
        pod["metadata"]["deletionTimestamp"] = format_time(now_);
        update(std::move(pod));
      } else if (!lost_nodes_.contains(text(field(pod, "spec", "nodeName"))) && dice_.percent(60)) {
        remove(names::kPod, name_of(pod));
      }
    }
    if (!has_pods) remove(names::kJobSet, name_of(owner));
  }
}

void Cluster::finish(Json runner, bool succeeded) {
  const bool job_set = kind_of(runner) == names::kJobSet;
  endings_[job_set ? owner_of(runner) : uid_of(runner)][uid_of(runner)] = succeeded;
  runner["status"]["conditions"].push_back(make_condition(!succeeded ? "Failed"
                                                          : job_set  ? "Completed"
                                                                     : "Complete",
                                                          true, succeeded ? "AllJobsCompleted" : "FailedJobs",
                                                          "it ended", now_));
  update(std::move(runner));
}

}  // namespace trainledger::simulation
