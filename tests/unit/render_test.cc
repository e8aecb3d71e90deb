#include "services/render/render.h"

#include <gmock/gmock.h>

#include "services/json/objects.h"
#include "services/render/merge.h"
#include "services/render/validate.h"
#include "tests/support/fixtures.h"

namespace trainledger::test {
namespace {

using testing::AllOf;
using testing::HasSubstr;

Json trainer_of(const Json& objects) {
  return pod_spec(replicated_job_with_role(objects[0], "trainer"))["containers"][0];
}

std::string variable(const Json& objects, const char* name) {
  return text(field(entry(trainer_of(objects)["env"], name), "value"));
}

std::string render_fault(const Json& job, const Json& its_runtime = runtime("jax-distributed")) {
  return refusal([&] { render::render_job(job, its_runtime); });
}

std::string patch(const std::string& pod, const std::string& job = "node") {
  return "runtimePatches: [{manager: example.com/a, trainingRuntimeSpec: {template: {spec: {replicatedJobs: [{name: " +
         job + ", template: {spec: {template: {spec: " + pod + "}}}}]}}}}]";
}

TEST(Render, AJobWithoutATrainerBlockStillGetsItsRendezvous) {
  Json four_nodes = runtime("jax-distributed");
  four_nodes["spec"]["mlPolicy"]["numNodes"] = 4;
  const Json objects = render::render_job(train_job("trainer: null"), four_nodes);
  EXPECT_EQ(objects, render::render_job(train_job("trainer: {numNodes: null}"), four_nodes));
  EXPECT_EQ(variable(objects, "JAX_NUM_PROCESSES"), "4");
  EXPECT_EQ(variable(objects, "JAX_COORDINATOR_ADDRESS"), "train-node-0-0.train:29500");
  EXPECT_EQ(trainer_of(objects)["ports"][0]["containerPort"], 29500);
  EXPECT_EQ(objects[0]["metadata"]["ownerReferences"][0]["uid"], "job-1");
}

TEST(Render, HostNamesUseTheRealJobAndSubdomain) {
  Json renamed = runtime("jax-distributed", "network: {subdomain: mesh}");
  renamed["spec"]["template"]["spec"]["replicatedJobs"][0]["name"] = "worker";
  const Json objects = render::render_job(train_job(), renamed);
  EXPECT_EQ(variable(objects, "JAX_COORDINATOR_ADDRESS"), "train-worker-0-0.mesh:29500");
  EXPECT_EQ(name_of(objects[1]), "mesh");
  EXPECT_EQ(render::render_job(train_job(), runtime("plain", "network: {enableDNSHostnames: false}")).size(), 1);
}

TEST(Render, TorchCountsProcessesFromTheMergedResources) {
  const auto processes = [](const std::string& trainer, const char* runtime_resources = "{}") {
    Json torch = runtime("torch-distributed");
    mutable_pod_template(torch["spec"]["template"]["spec"]["replicatedJobs"][0])["spec"]["containers"][0]["resources"] =
        yaml(runtime_resources);
    return variable(render::render_job(train_job("trainer: " + trainer), torch), "PET_NPROC_PER_NODE");
  };
  EXPECT_EQ(processes("{}"), "1");
  EXPECT_EQ(processes("{resourcesPerNode: {limits: {cpu: 2}}}"), "2");
  EXPECT_EQ(processes("{resourcesPerNode: {requests: {cpu: 2100m}, limits: {cpu: 8}}}"), "3");
  EXPECT_EQ(processes("{resourcesPerNode: {limits: {cpu: 2}}}", "limits: {amd.com/GPU: 1}"), "auto");
  EXPECT_EQ(processes("{numProcPerNode: 5}", "limits: {nvidia.com/gpu: 1}"), "5");
}

TEST(Render, RefusesWhatCouldNeverRun) {
  EXPECT_THAT(render_fault(train_job("trainer: {env: [{name: JAX_COORDINATOR_ADDRESS, value: x}]}")),
              AllOf(HasSubstr("spec.trainer.env[0]"), HasSubstr("JAX_COORDINATOR_ADDRESS")));
  EXPECT_EQ(render_fault(train_job("{}", "1", std::string(48, 'n'))), "");
  EXPECT_THAT(render_fault(train_job("{}", "1", std::string(49, 'n'))), HasSubstr("at most 48"));
  EXPECT_THAT(render_fault(train_job("trainer: {numNodes: 11}", "1", std::string(48, 'n'))), HasSubstr("at most 47"));
  EXPECT_THAT(render_fault(train_job(patch("{}", "ghost"))), HasSubstr("no replicated job \"ghost\""));
  EXPECT_THAT(render_fault(train_job(patch("{containers: [{name: ghost}]}"))),
              HasSubstr("no \"ghost\" among its containers"));
  EXPECT_THAT(render_fault(train_job(patch("{containers: [{name: node, env: [{name: A}]}]}"))),
              HasSubstr("use spec.trainer.env"));
  EXPECT_THAT(render_fault(train_job("initializer: {model: {storageUri: 'hf://a/b'}}")),
              HasSubstr("spec.initializer.model"));
  EXPECT_THAT(
      refusal([] { render::runtime_for(train_job("runtimeRef: {name: jax-distribute}"), render::builtin_runtimes()); }),
      HasSubstr("did you mean \"jax-distributed\""));
}

TEST(Render, ProgressReportingIsASetting) {
  EXPECT_EQ(variable(render::render_job(train_job(), runtime("plain")), names::kProgressUrlVariable), "");
  EXPECT_EQ(variable(render::render_job(train_job(), runtime("plain"), {.progress_url = "https://ledger"}),
                     names::kProgressUrlVariable),
            "https://ledger/apis/trainer.kubeflow.org/v1alpha1/namespaces/default/trainjobs/train/status");
}

TEST(StrategicMerge, KeepsBothOrders) {
  const auto merged = [](std::string_view original, std::string_view change) {
    Json target, changes;
    for (const char name : original) target["env"].push_back({{"name", std::string(1, name)}});
    for (const char name : change) changes["env"].push_back({{"name", std::string(1, name)}});
    render::strategic_merge(target, changes);
    std::string order;
    for (const Json& item : target["env"]) order += text(item["name"]);
    return order;
  };
  EXPECT_EQ(merged("XY", "ZX"), "ZXY");
  EXPECT_EQ(merged("ABC", "CZ"), "ABCZ");
  EXPECT_EQ(merged("ABC", "ZC"), "ZABC");
  EXPECT_EQ(merged("ABCD", "CA"), "BCAD");
}

TEST(Update, OnlySuspendSizeAndSchedulingPatchesMayChange) {
  const auto update = [](const std::string& before, const std::string& after, bool idle = true) {
    return refusal([&] { render::validate_train_job_update(train_job(before), train_job(after), idle); });
  };
  const std::string selector = patch("{nodeSelector: {pool: gpu}}");
  EXPECT_EQ(update("suspend: true", selector), "");
  EXPECT_THAT(update("{}", selector), HasSubstr("only while the job is suspended"));
  EXPECT_THAT(update("suspend: true", selector, /*idle=*/false), HasSubstr("until the job's pods have stopped"));
  EXPECT_THAT(update("suspend: true", patch("{serviceAccountName: other}")), HasSubstr("only metadata, nodeSelector"));
  EXPECT_EQ(update("{}", "trainer: {numNodes: 3}"), "");
  EXPECT_THAT(update("{}", "trainer: {numNodes: 0}"), HasSubstr("must be at least 1"));
  EXPECT_THAT(update("{}", "trainer: {numNodes: 3, image: other}"), HasSubstr("spec.trainer: cannot be changed"));
}

}  // namespace
}  // namespace trainledger::test
