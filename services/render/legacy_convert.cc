#include <fmt/core.h>

#include "services/model/strings.h"
#include "services/render/draft.h"
#include "services/render/legacy.h"
#include "services/render/validate.h"

namespace trainledger::render {
namespace {

Json own_index() {
  return {{"fieldRef", {{"fieldPath", fmt::format("metadata.annotations['{}']", names::kCompletionIndex)}}}};
}

// The pods keep the variables by which the same program finds its peers.
Json replicated_job(const Json& job, const std::string& name, const legacy::Place& place, const Json& env) {
  const legacy::Replicas& replicas = place.replicas;
  Json pod = pick(*replicas.pod_template, {"metadata", "spec"});
  pod["spec"]["restartPolicy"] = replicas.restarts_in_place() ? "OnFailure" : "Never";
  if (legacy::framework_of(job).ml_policy == nullptr) open_legacy_port(job, replicas, pod["spec"]);
  (*find_entry(pod["spec"]["containers"], replicas.main_container))["name"] = names::kTrainerContainer;
  for (Json& container : pod["spec"]["containers"]) {
    rename_hosts(job, container, place.host_of);
    give_environment(container, env);
  }
  Json replicated = {{"name", name}};
  mutable_pod_template(replicated) = std::move(pod);
  replicated["template"]["spec"]["backoffLimit"] =
      replicas.restarts_in_place() ? integer(field(run_policy(job), "backoffLimit"), INT32_MAX) : 0;
  return replicated;
}

void make_trainer(Json& replicated) {
  replicated["template"]["metadata"]["labels"][names::kRoleLabel] = names::kTrainerRole;
}

// For ranks of one program, which a policy of Trainer's starts alike.
void convert_to_nodes(const Json& job, Json& runtime, Json& trainer) {
  const auto all = legacy::replicas_of(job);
  const auto host_of = [&](const std::string& type, int64_t index) {
    return pod_hostname(job, names::kTrainerContainer, 0, legacy::rank_of(all, type, index)) + "." + name_of(job);
  };
  const legacy::Place place{all.back(), host_of, own_index()};
  Json kept = Json::array();
  for (Json variable : legacy_environment(job, place)) {
    const std::string& name = text(field(variable, "name"));
    if (name.ends_with("_PORT") && name != "WORKER_PORT") variable["value"] = std::to_string(kRendezvousPort);
    if (!name.starts_with("PET_")) kept.push_back(std::move(variable));
  }
  Json node = replicated_job(job, names::kTrainerContainer, place, kept);
  make_trainer(node);
  runtime["mlPolicy"][legacy::framework_of(job).ml_policy] = Json::object();
  runtime["template"]["spec"]["replicatedJobs"].push_back(std::move(node));
  trainer["numNodes"] = legacy::total_replicas(job);
  if (const auto processes = parse_integer(text(field(job, "spec", "nprocPerNode"))))
    trainer["numProcPerNode"] = *processes;
}

// For a framework that Trainer has no policy for: a replicated job for each role, with its variables written out.
void convert_to_roles(const Json& job, Json& runtime) {
  const auto host_of = [&](const std::string& type, int64_t index) {
    return pod_hostname(job, type, 0, index) + "." + name_of(job);
  };
  const auto all = legacy::replicas_of(job);
  Json& job_set = runtime["template"]["spec"];
  for (const legacy::Replicas& replicas : all) {
    const legacy::Place place{replicas, host_of, own_index(), own_index(),
                              fmt::format("{0}-{1}-0-{2}.{0}", name_of(job), replicas.type, legacy::kOwnIndex)};
    Json replicated = replicated_job(job, replicas.type, place, legacy_environment(job, place));
    Draft::set_pod_count(replicated, replicas.count);
    if (replicas.first_rank == 0) make_trainer(replicated);
    job_set["replicatedJobs"].push_back(std::move(replicated));
  }
  job_set["successPolicy"] = {{"operator", "All"}, {"targetReplicatedJobs", Json::array({all.front().type})}};
}

void convert_to_mpi(const Json& job, Json& runtime, Json& trainer) {
  if (text_or(field(job, "spec", "mpiImplementation"), "OpenMPI") != "OpenMPI")
    throw Error(FieldErrors{{"spec.mpiImplementation", "cannot be converted: a TrainJob runs only OpenMPI"}});
  const auto all = legacy::replicas_of(job);
  if (all.size() < 2) throw Error(FieldErrors{{"spec.mpiReplicaSpecs.Worker", "is needed for a TrainJob"}});
  const auto host_of = [&](const std::string& type, int64_t index) {
    return pod_hostname(job, type == "worker" ? names::kTrainerContainer : type, 0, index) + "." + name_of(job);
  };
  Json workers = replicated_job(job, names::kTrainerContainer, {all.back(), host_of}, Json::array());
  const Json objects = render_legacy_job(job);
  const Json& server = entry(field(pod_spec(entry(replicated_jobs(objects.front()), "worker")), "containers"),
                             all.back().main_container);
  find_entry(mutable_pod_template(workers)["spec"]["containers"], names::kTrainerContainer)
      ->update(pick(server, {"command"}));
  Json launcher = replicated_job(job, names::kMpiLauncher, {all.front(), host_of}, Json::array());
  make_trainer(launcher);
  launcher["dependsOn"] = Json::array({Json{{"name", names::kTrainerContainer}, {"status", "Ready"}}});
  Json& job_set = runtime["template"]["spec"];
  job_set["replicatedJobs"] = Json::array({std::move(workers), std::move(launcher)});
  job_set["successPolicy"] = {{"operator", "All"}, {"targetReplicatedJobs", Json::array({names::kMpiLauncher})}};
  const bool launcher_trains = flag(field(job, "spec", "runLauncherAsWorker"));
  Json& policy = runtime["mlPolicy"]["mpi"] = pick(field(job, "spec"), {"sshAuthMountPath"});
  policy["runLauncherAsNode"] = launcher_trains;
  trainer["numNodes"] = all.back().count + (launcher_trains ? 1 : 0);
  trainer["numProcPerNode"] = integer(field(job, "spec", "slotsPerWorker"), 1);
}

std::vector<std::string> losses(const Json& job, const std::vector<legacy::Replicas>& all) {
  std::vector<std::string> notes;
  const Json& policy = run_policy(job);
  const bool has_policy = legacy::framework_of(job).ml_policy != nullptr;
  if (!has_policy)
    notes.emplace_back("the pods' addresses are written into the runtime, so convert again for another name or size");
  if (legacy::success_rule(job) == SuccessRule::kFirst && all.front().count > 1)
    notes.emplace_back("it succeeds once all Workers have, and not as soon as the first has");
  if (kind_of(job) == names::kMpiJob) notes.emplace_back("the launcher has no /etc/mpi/discover_hosts.sh");
  if (all.size() == 2 && has_policy && kind_of(job) != names::kMpiJob) {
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
  if (legacy::is_elastic(job))
    notes.emplace_back("elasticPolicy: a TrainJob needs all of its nodes, whose number only scaling changes");
  if (kind_of(job) == names::kPyTorchJob && !parse_integer(text(field(job, "spec", "nprocPerNode"))))
    notes.emplace_back("nprocPerNode is left to the runtime: one process for each GPU, or else each CPU requested");
  if (field(policy, "cleanPodPolicy") == "All")
    notes.emplace_back("runPolicy.cleanPodPolicy All: pods that have ended stay until the job is deleted");
  if (policy.contains("ttlSecondsAfterFinished"))
    notes.emplace_back("runPolicy.ttlSecondsAfterFinished removes the JobSet and its pods, but not the TrainJob");
  if (!field(policy, "schedulingPolicy").empty())
    notes.emplace_back("runPolicy.schedulingPolicy: give the runtime a podGroupPolicy for your scheduler");
  notes.push_back(fmt::format("the container \"{}\" is now \"node\", and its pods have no training.kubeflow.org labels",
                              all.back().main_container));
  return notes;
}

}  // namespace

Conversion convert_legacy_job(const Json& job) {
  const auto all = legacy::replicas_of(job);
  const Json& policy = run_policy(job);
  const char* framework = legacy::framework_of(job).ml_policy;
  Json runtime = {{"apiVersion", names::kTrainerApi},
                  {"kind", names::kRuntime},
                  {"metadata", pick(field(job, "metadata"), {"name", "namespace"})}};
  if (framework != nullptr) runtime["metadata"]["labels"]["trainer.kubeflow.org/framework"] = framework;
  runtime["spec"]["template"]["spec"] = pick(policy, {"ttlSecondsAfterFinished"});

  Json train_job = {{"apiVersion", names::kTrainerApi},
                    {"kind", names::kTrainJob},
                    {"metadata", field(job, "metadata")},
                    {"spec", pick(policy, {"activeDeadlineSeconds"})}};
  Json& spec = train_job["spec"];
  spec["runtimeRef"] = {{"kind", names::kRuntime}, {"name", name_of(job)}};
  if (framework == nullptr) {
    convert_to_roles(job, runtime["spec"]);
  } else if (kind_of(job) == names::kMpiJob) {
    convert_to_mpi(job, runtime["spec"], spec["trainer"]);
  } else {
    convert_to_nodes(job, runtime["spec"], spec["trainer"]);
  }
  if (is_suspended(job)) spec["suspend"] = true;
  if (is_run_elsewhere(job)) spec["managedBy"] = names::kMultiKueue;

  render_checked(train_job, runtime);
  return {Json::array({std::move(runtime), std::move(train_job)}), losses(job, all)};
}

}  // namespace trainledger::render
