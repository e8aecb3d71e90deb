#include <fmt/core.h>

#include "services/render/frameworks.h"
#include "services/render/legacy.h"
#include "services/render/merge.h"

namespace trainledger::render {
namespace {

// The job's own `backoffLimit` counts across all replicas, so we apply it and the Jobs must not.
constexpr int64_t kNoBackoffLimit = INT32_MAX;
constexpr int kLastPermanentExitCode = 127;

Json label_source(const char* label) {
  return {{"fieldRef", {{"fieldPath", fmt::format("metadata.labels['{}']", label)}}}};
}

legacy::HostOf hosts_of(const Json& job) {
  return
      [&job](const std::string& type, int64_t index) { return pod_hostname(job, type, index, 0) + "." + name_of(job); };
}

void prepare_containers(const Json& job, const legacy::Replicas& replicas, Json& pod) {
  open_legacy_port(job, replicas, pod);
  const Json injected = legacy_environment(
      job, {replicas, hosts_of(job), label_source(names::kGlobalIndexLabel), label_source(names::kJobIndexLabel),
            fmt::format("{0}-{1}-{2}-0.{0}", name_of(job), replicas.type, legacy::kOwnIndex)});
  for (Json& container : pod["containers"]) give_environment(container, injected);
  for (const char* list : {"initContainers", "containers"}) {
    if (!pod.contains(list)) continue;
    for (Json& container : pod[list]) {
      rename_hosts(job, container, hosts_of(job));
      if (!container.contains("env")) continue;
      // A Worker gets that label only after it is made, which may be too late for its environment.
      const Json own_index = label_source(names::kReplicaIndexLabel)["fieldRef"]["fieldPath"];
      for (Json& variable : container["env"]) {
        if (field(variable, "valueFrom", "fieldRef", "fieldPath") == own_index)
          variable["valueFrom"] = label_source(names::kJobIndexLabel);
      }
    }
  }
}

Json replicated_job_for(const Json& job, const legacy::Replicas& replicas) {
  Json pod = pick(*replicas.pod_template, {"metadata", "spec"});
  pod["metadata"] = pick(field(pod, "metadata"), {"labels", "annotations"});
  Json& labels = pod["metadata"]["labels"];
  for (const auto& [key, value] : legacy::labels_of(kind_of(job), name_of(job), replicas.type)) labels[key] = value;
  labels.erase(names::kReplicaIndexLabel);
  if (replicas.count == 1) labels[names::kReplicaIndexLabel] = "0";
  if (replicas.count == 1 && replicas.first_rank == 0) labels[names::kJobRoleLabel] = "master";
  pod["spec"]["restartPolicy"] = replicas.restarts_in_place() ? "OnFailure" : "Never";
  prepare_containers(job, replicas, pod["spec"]);

  Json spec = {{"parallelism", 1},
               {"completions", 1},
               {"backoffLimit", replicas.restart_policy == "Never" ? 0 : kNoBackoffLimit},
               {"template", std::move(pod)}};
  if (replicas.restart_policy == "ExitCode") {
    Json codes = {{"containerName", replicas.main_container}, {"operator", "In"}};
    for (int code = 1; code <= kLastPermanentExitCode; ++code) codes["values"].push_back(code);
    spec["podFailurePolicy"]["rules"].push_back({{"action", "FailJob"}, {"onExitCodes", std::move(codes)}});
  }
  return {{"name", replicas.type},
          {"groupName", "default"},
          {"replicas", replicas.count},
          {"template", {{"spec", std::move(spec)}}}};
}

// The policy that a runtime would have for this scheduler.
Json gang_policy(const Json& job, const std::string& scheduler) {
  if (scheduler.empty()) return nullptr;
  if (scheduler == "volcano") return {{"volcano", Json::object()}};
  return {{"coscheduling", pick(field(run_policy(job), "schedulingPolicy"), {"scheduleTimeoutSeconds"})}};
}

void apply_scheduling_policy(Draft& draft, const std::string& scheduler) {
  if (scheduler.empty()) return;
  const Json& policy = field(run_policy(draft.job), "schedulingPolicy");
  const int64_t members = integer(field(policy, "minAvailable"), legacy::total_replicas(draft.job));
  apply_gang_policy(draft, members);
  for (Json& replicated : draft.job_set["spec"]["replicatedJobs"])
    mutable_pod_template(replicated)["spec"].emplace("schedulerName", scheduler);
  Json& group = draft.other_objects.back()["spec"];
  group.update(pick(policy, {"minResources"}));
  if (scheduler != "volcano") return;
  group["queue"] = text_or(field(policy, "queue"), "default");
  if (policy.contains("priorityClass")) group["priorityClassName"] = policy["priorityClass"];
}

}  // namespace

Json render_legacy_job(const Json& job, const Options& options) {
  const Json runtime = {{"spec", {{"podGroupPolicy", gang_policy(job, options.gang_scheduler)}}}};
  Draft draft{.job = job, .runtime = runtime};
  draft.job_set["metadata"] = pick(field(job, "metadata"), {"name", "namespace"});
  Json& spec = draft.job_set["spec"];
  for (const legacy::Replicas& replicas : legacy::replicas_of(job))
    spec["replicatedJobs"].push_back(replicated_job_for(job, replicas));
  spec["successPolicy"] = {{"operator", legacy::success_rule(job) == SuccessRule::kAny ? "Any" : "All"},
                           {"targetReplicatedJobs", Json::array({legacy::replicas_of(job).at(0).type})}};
  if (const auto complete = legacy::framework_of(job).complete)
    complete(job, {draft.job_set, draft.other_objects, hosts_of(job), options.size_suffix(),
                   !options.gang_scheduler.empty()});
  apply_scheduling_policy(draft, options.gang_scheduler);
  for (Json& replicated : spec["replicatedJobs"]) add_progress_reporting(draft, replicated, options);
  Json objects = finish(draft);
  // Kueue knows an MPIJob only in this version, and would queue the JobSet of an unknown owner a second time.
  if (field(job, "spec").contains("mpiImplementation") && !uid_of(job).empty())
    objects.front()["metadata"]["ownerReferences"][0]["apiVersion"] = names::kMpiOperatorApi;
  return objects;
}

}  // namespace trainledger::render
