#include <fmt/core.h>

#include "services/model/strings.h"
#include "services/render/draft.h"
#include "services/render/legacy.h"
#include "services/render/validate.h"

namespace trainledger::render {
namespace {

// The same program finds its peers as before, beside the variables that the runtime sets.
Json kept_environment(const Json& job, const std::string& host) {
  const std::string path = fmt::format("metadata.annotations['{}']", names::kCompletionIndex);
  Json kept = Json::array();
  for (Json variable : legacy_environment(job, {host, host}, {{"fieldRef", {{"fieldPath", path}}}})) {
    const std::string& name = text(field(variable, "name"));
    if (name.ends_with("_PORT")) variable["value"] = std::to_string(kRendezvousPort);
    if (!name.starts_with("PET_")) kept.push_back(std::move(variable));
  }
  return kept;
}

Json node_template(const Json& job, const legacy::Replicas& replicas) {
  const auto host_of = [&](const std::string& type, int64_t index) {
    return pod_hostname(job, names::kTrainerContainer, 0, legacy::rank_of(legacy::has_master(job), type, index)) + "." +
           name_of(job);
  };
  Json pod = *replicas.pod_template;
  pod["spec"]["restartPolicy"] = replicas.restart_policy == "OnFailure" ? "OnFailure" : "Never";
  (*find_entry(pod["spec"]["containers"], legacy::framework_of(job).container))["name"] = names::kTrainerContainer;
  for (Json& container : pod["spec"]["containers"]) {
    rename_hosts(job, container, host_of);
    merge_env(container, kept_environment(job, host_of("master", 0)));
  }
  return pod;
}

std::vector<std::string> losses(const Json& job, const std::vector<legacy::Replicas>& all) {
  std::vector<std::string> notes;
  const Json& policy = run_policy(job);
  if (all.size() == 2) {
    std::vector<std::string> paths;
    for (const Json& difference : differences(*all[0].pod_template, *all[1].pod_template, "template"))
      paths.push_back(text(field(difference, "path")));
    if (all[0].restart_policy != all[1].restart_policy) paths.emplace_back("restartPolicy");
    if (!paths.empty())
      notes.push_back("all nodes are made like the Workers; the Master differs in " + join(paths, ", "));
    notes.emplace_back("it succeeds once all nodes have, and not as soon as the Master has");
  }
  if (all.back().restart_policy == "ExitCode")
    notes.emplace_back("restartPolicy ExitCode: a failed pod is not replaced, whatever its exit code");
  if (legacy::is_elastic(job)) notes.emplace_back("elasticPolicy: a TrainJob has a fixed number of nodes");
  if (kind_of(job) == names::kPyTorchJob && !parse_integer(text(field(job, "spec", "nprocPerNode"))))
    notes.emplace_back("nprocPerNode is left to the runtime: one process for each GPU, or else each CPU requested");
  if (field(policy, "cleanPodPolicy") == "All")
    notes.emplace_back("runPolicy.cleanPodPolicy All: pods that have ended stay until the job is deleted");
  if (policy.contains("ttlSecondsAfterFinished"))
    notes.emplace_back("runPolicy.ttlSecondsAfterFinished removes the JobSet and its pods, but not the TrainJob");
  if (!field(policy, "schedulingPolicy").empty())
    notes.emplace_back("runPolicy.schedulingPolicy: give the runtime a podGroupPolicy for your scheduler");
  notes.push_back(fmt::format("the container \"{}\" is now \"node\", and its pods have no training.kubeflow.org labels",
                              legacy::framework_of(job).container));
  return notes;
}

}  // namespace

Conversion convert_legacy_job(const Json& job) {
  const auto all = legacy::replicas_of(job);
  const Json& policy = run_policy(job);
  const char* framework = legacy::framework_of(job).ml_policy;

  Json node = {{"name", names::kTrainerContainer}};
  node["template"]["metadata"]["labels"][names::kRoleLabel] = names::kTrainerRole;
  mutable_pod_template(node) = node_template(job, all.back());
  node["template"]["spec"]["backoffLimit"] =
      all.back().restart_policy == "OnFailure" ? integer(field(policy, "backoffLimit"), INT32_MAX) : 0;
  Json runtime = {{"apiVersion", names::kTrainerApi},
                  {"kind", names::kRuntime},
                  {"metadata", pick(field(job, "metadata"), {"name", "namespace"})}};
  runtime["metadata"]["labels"]["trainer.kubeflow.org/framework"] = framework;
  runtime["spec"]["mlPolicy"][framework] = Json::object();
  Json& job_set = runtime["spec"]["template"]["spec"] = pick(policy, {"ttlSecondsAfterFinished"});
  job_set["replicatedJobs"].push_back(std::move(node));

  Json train_job = {{"apiVersion", names::kTrainerApi},
                    {"kind", names::kTrainJob},
                    {"metadata", field(job, "metadata")},
                    {"spec", pick(policy, {"activeDeadlineSeconds"})}};
  Json& spec = train_job["spec"];
  spec["runtimeRef"] = {{"kind", names::kRuntime}, {"name", name_of(job)}};
  spec["trainer"]["numNodes"] = legacy::total_replicas(job);
  if (const auto processes = parse_integer(text(field(job, "spec", "nprocPerNode"))))
    spec["trainer"]["numProcPerNode"] = *processes;
  if (is_suspended(job)) spec["suspend"] = true;
  if (is_run_elsewhere(job)) spec["managedBy"] = names::kMultiKueue;

  render_checked(train_job, runtime);
  return {Json::array({std::move(runtime), std::move(train_job)}), losses(job, all)};
}

}  // namespace trainledger::render
