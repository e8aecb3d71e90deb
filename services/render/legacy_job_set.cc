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

std::string host_name(const Json& job, const std::string& type, int64_t index) {
  return pod_hostname(job, type, index, 0) + "." + name_of(job);
}

void prepare_containers(const Json& job, Json& pod) {
  const legacy::Framework& framework = legacy::framework_of(job);
  Json& ports = (*find_entry(pod["containers"], framework.container))["ports"];
  if (entry(ports, framework.port_name).is_null())
    ports.push_back({{"name", framework.port_name}, {"containerPort", framework.port}, {"protocol", "TCP"}});
  const Json injected =
      legacy_environment(job, {host_name(job, legacy::replicas_of(job).front().type, 0), host_name(job, "worker", 0)},
                         label_source(names::kGlobalIndexLabel));
  for (Json& container : pod["containers"]) merge_env(container, injected);
  for (const char* list : {"initContainers", "containers"}) {
    if (!pod.contains(list)) continue;
    for (Json& container : pod[list]) {
      rename_hosts(job, container, [&](const std::string& type, int64_t index) { return host_name(job, type, index); });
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
  Json pod = *replicas.pod_template;
  pod["metadata"] = pick(field(pod, "metadata"), {"labels", "annotations"});
  Json& labels = pod["metadata"]["labels"];
  for (const auto& [key, value] : legacy::labels_of(kind_of(job), name_of(job), replicas.type)) labels[key] = value;
  labels.erase(names::kReplicaIndexLabel);
  if (replicas.count == 1) labels[names::kReplicaIndexLabel] = "0";
  if (replicas.count == 1 && replicas.first_rank == 0) labels[names::kJobRoleLabel] = "master";
  pod["spec"]["restartPolicy"] = replicas.restart_policy == "OnFailure" ? "OnFailure" : "Never";
  prepare_containers(job, pod["spec"]);

  Json spec = {{"parallelism", 1},
               {"completions", 1},
               {"backoffLimit", replicas.restart_policy == "Never" ? 0 : kNoBackoffLimit},
               {"template", std::move(pod)}};
  if (replicas.restart_policy == "ExitCode") {
    Json codes = {{"containerName", legacy::framework_of(job).container}, {"operator", "In"}};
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
  const bool has_master = legacy::has_master(job);
  spec["successPolicy"] = {{"operator", !has_master && legacy::is_elastic(job) ? "Any" : "All"},
                           {"targetReplicatedJobs", Json::array({has_master ? "master" : "worker"})}};
  apply_scheduling_policy(draft, options.gang_scheduler);
  for (Json& replicated : spec["replicatedJobs"]) add_progress_reporting(draft, replicated, options);
  return finish(draft);
}

}  // namespace trainledger::render
