#include "tests/simulation/workload.h"

#include "services/kinds/manifests.h"
#include "services/render/manifest.h"
#include "services/render/render.h"
#include "services/render/validate.h"

namespace trainledger::simulation {
namespace {

constexpr const char* kManifests = R"(
apiVersion: trainer.kubeflow.org/v1alpha1
kind: TrainJob
metadata: {name: job}
spec: {runtimeRef: {name: plain}}
---
apiVersion: trainer.kubeflow.org/v1alpha1
kind: OptimizationJob
metadata: {name: study, annotations: {trainledger/max-failed-trials: "2"}}
spec:
  objectives: [{metric: loss}]
  numTrials: 2
  parameters: [{name: x, searchSpace: {categorical: {choices: [a, b, c]}}}]
  trainJobTemplate: {spec: {runtimeRef: {name: plain}}}
---
apiVersion: kubeflow.org/v1beta1
kind: Experiment
metadata: {name: study}
spec:
  objective: {type: minimize, objectiveMetricName: loss}
  algorithm: {algorithmName: tpe}
  maxTrialCount: 2
  parallelTrialCount: 1
  resumePolicy: LongRunning
  parameters: [{name: x, parameterType: int, feasibleSpace: {min: "1", max: "3"}}]
  trialTemplate:
    primaryContainerName: node
    trialParameters: [{name: x, reference: x}]
    trialSpec:
      apiVersion: batch/v1
      kind: Job
      spec:
        template:
          spec:
            restartPolicy: Never
            containers: [{name: node, command: [train, "${trialParameters.x}"]}]
---
apiVersion: kubeflow.org/v1
kind: PyTorchJob
metadata: {name: job}
spec:
  pytorchReplicaSpecs:
    Worker:
      replicas: 1
      restartPolicy: ExitCode
      template: {spec: {containers: [{name: pytorch, image: train}, {name: node, image: train}]}}
---
apiVersion: kubeflow.org/v1
kind: JAXJob
metadata: {name: job}
spec:
  jaxReplicaSpecs:
    Worker:
      template: {spec: {containers: [{name: jax, image: train}, {name: node, image: train}]}}
)";

enum Manifest { kJob, kOptimizationJob, kExperiment, kPyTorchJob, kJaxJob };

Json manifest(Manifest which, const std::string& name) {
  static const auto kDocuments = render::read_manifests({{"workload", kManifests}}, "default");
  Json object = kDocuments.at(which).value;
  object["metadata"]["name"] = name;
  return object;
}

Json some_legacy_job(const std::string& name, Dice& dice) {
  Json job = manifest(dice.percent(50) ? kPyTorchJob : kJaxJob, name);
  Json& policy = job["spec"]["runPolicy"];
  if (dice.percent(15)) policy["activeDeadlineSeconds"] = 4;
  if (dice.percent(30)) policy["backoffLimit"] = dice.below(3);
  if (dice.percent(40)) policy["cleanPodPolicy"] = "All";
  if (dice.percent(20)) policy["ttlSecondsAfterFinished"] = 20;
  return job;
}

}  // namespace

void install_runtimes(Cluster& cluster) {
  Json runtime = render::builtin_runtimes().at(object_key(names::kClusterRuntime, "", "plain"));
  Json& job_set = runtime["spec"]["template"]["spec"];
  job_set["network"]["enableDNSHostnames"] = false;
  cluster.create(runtime);
  runtime["metadata"]["name"] = "expiring";
  job_set["ttlSecondsAfterFinished"] = 30;
  cluster.create(runtime);
}

Json some_job(const std::string& name, Dice& dice) {
  if (dice.percent(35)) {
    Json job = some_legacy_job(name, dice);
    job["spec"]["runPolicy"]["suspend"] = dice.percent(30);
    return job;
  }
  Json job = manifest(kJob, name);
  if (dice.percent(60)) job["spec"]["runtimeRef"]["name"] = "expiring";
  if (dice.percent(15)) job["spec"]["activeDeadlineSeconds"] = 4;
  job["spec"]["suspend"] = dice.percent(30);
  return job;
}

Json long_job(const std::string& name) { return manifest(kJob, name); }

Json some_study(const std::string& name, Dice& dice) {
  const bool katib = dice.percent(60);
  Json study = manifest(katib ? kExperiment : kOptimizationJob, name);
  study["spec"][katib ? "parallelTrialCount" : "parallelTrials"] = 1 + dice.below(2);
  if (katib) study["spec"]["trialTemplate"]["retain"] = dice.percent(50);
  if (katib && dice.percent(35)) {
    Json& trial = study["spec"]["trialTemplate"];
    trial["trialSpec"] = some_legacy_job("", dice);
    trial["trialSpec"]["metadata"] = {{"annotations", {{"x", "${trialParameters.x}"}}}};
    for (const char* key : {"successCondition", "failureCondition"}) trial.erase(key);
    study = render::admitted(study);
  }
  if (dice.percent(50)) study["metadata"]["annotations"]["trainledger/pruner"] = "asha";
  if (dice.percent(20)) study["metadata"]["annotations"]["trainledger/goal"] = "0.3";
  return study;
}

Json long_study(int64_t trials) {
  Json study = manifest(kExperiment, "long");
  Json& spec = study["spec"];
  spec["maxTrialCount"] = trials;
  spec["parallelTrialCount"] = std::min<int64_t>(trials, 20);
  spec["parameters"][0] = {{"name", "x"},
                           {"parameterType", "double"},
                           {"feasibleSpace", {{"min", "0"}, {"max", "1"}, {"distribution", "uniform"}}}};
  study["metadata"]["annotations"]["trainledger/pruner"] = "asha";
  return study;
}

void meddle(Cluster& cluster, Dice& dice) {
  Json object = dice.one_of(cluster.objects()).second;
  const std::string kind = kind_of(object), name = name_of(object);
  const bool is_users = owner_of(object).empty();
  if (kind == names::kClusterRuntime || kind == names::kNode || name.starts_with("long")) return;
  if (is_training_kind(kind) && is_users && dice.percent(70)) {
    const bool suspended = is_suspended(object);
    object[run_policy_path(kind) / "suspend"] = !suspended;
    cluster.update(std::move(object));
  } else if (kind == names::kExperiment && dice.percent(60)) {
    object["spec"]["maxTrialCount"] = std::min<int64_t>(integer(object["spec"]["maxTrialCount"]) + 1, 4);
    cluster.update(std::move(object));
  } else {
    cluster.remove(kind, name);
    if (is_users && dice.percent(60))
      cluster.create(is_training_kind(kind) ? some_job(name, dice) : some_study(name, dice));
  }
}

}  // namespace trainledger::simulation
