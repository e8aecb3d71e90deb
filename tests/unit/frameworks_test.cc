#include <gmock/gmock.h>

#include "services/json/objects.h"
#include "services/model/strings.h"
#include "services/render/render.h"
#include "tests/support/fixtures.h"

namespace trainledger::test {
namespace {

using testing::HasSubstr;
using testing::StartsWith;

Json rendered(const std::string& runtime_name, const std::string& trainer) {
  return render::render_job(train_job("{runtimeRef: {name: " + runtime_name + "}, trainer: " + trainer + "}"),
                            runtime(runtime_name));
}

Json container_of(const Json& objects, const char* job = "node") {
  return pod_spec(entry(replicated_jobs(objects[0]), job))["containers"][0];
}

TEST(Runtimes, EveryBuiltInOneRendersALoneJob) {
  for (const auto& [key, builtin] : render::builtin_runtimes()) {
    EXPECT_EQ(refusal([&, name = name_of(builtin)] { rendered(name, "{numNodes: null}"); }), "") << key;
  }
  EXPECT_GT(render::builtin_runtimes().size(), 3);
}

TEST(XGBoost, HasAWorkerForEachGpu) {
  const auto workers = [](const char* trainer) {
    return entry(container_of(rendered("xgboost-distributed", trainer))["env"], "DMLC_NUM_WORKER")["value"];
  };
  EXPECT_EQ(workers("{numNodes: 3}"), "3");
  EXPECT_EQ(workers("{numNodes: 3, resourcesPerNode: {limits: {nvidia.com/gpu: 4}}}"), "12");
  EXPECT_THAT(refusal([] { rendered("xgboost-distributed", "{env: [{name: DMLC_TASK_ID}]}"); }),
              HasSubstr("DMLC_TASK_ID"));
}

TEST(Mpi, ALauncherThatTrainsIsOneOfTheNodes) {
  const Json objects =
      rendered("deepspeed-distributed",
               "{numNodes: 3, env: [{name: MODE, value: fast}], resourcesPerNode: {limits: {nvidia.com/gpu: 2}}}");
  const std::string hostfile = text(entry(objects, names::kConfigMap, "kind")["data"]["hostfile"]);
  EXPECT_THAT(split(hostfile, '\n'),
              testing::UnorderedElementsAre("train-launcher-0-0.train slots=2", "train-node-0-0.train slots=2",
                                            "train-node-0-1.train slots=2"));
  EXPECT_EQ(entry(container_of(objects)["env"], "MODE")["value"], "fast");
  EXPECT_EQ(entry(container_of(objects, "launcher")["env"], "OMPI_MCA_orte_set_default_slots")["value"], "2");
  EXPECT_FALSE(entry(objects, names::kSecret, "kind").contains("data"));
}

TEST(TorchTune, ChoosesRecipeAndConfigByDevicesAndMethod) {
  const auto command = [](const std::string& model, int nodes, int gpus, const std::string& arguments) {
    std::string words;
    const std::string complaint = refusal([&] {
      const Json objects = rendered(
          "torchtune-" + model, "{command: [tune, run], args: [" + arguments + "], numNodes: " + std::to_string(nodes) +
                                    ", resourcesPerNode: {limits: {nvidia.com/gpu: " + std::to_string(gpus) + "}}}");
      words = join(container_of(objects)["command"].get<std::vector<std::string>>(), " ");
    });
    return words + complaint;
  };
  const std::string several = "tune run --rdzv_endpoint=train-node-0-0.train:29500 ";
  EXPECT_THAT(command("llama3.2-1b", 1, 1, ""),
              StartsWith("tune run full_finetune_single_device --config llama3_2/1B_full_single_device "));
  EXPECT_THAT(command("llama3.2-3b", 1, 1, "model.quantize_base=True"),
              StartsWith("tune run lora_finetune_single_device --config llama3_2/3B_qlora_single_device "));
  EXPECT_THAT(command("qwen2.5-1.5b", 1, 2, "model.lora_attn_modules=q, model.quantize_base=true, model.use_dora=true"),
              StartsWith(several + "lora_finetune_distributed --config qwen2_5/1.5B_lora "));
  EXPECT_THAT(command("llama3.3-70b", 2, 1, ""),
              StartsWith(several + "full_finetune_distributed --config llama3_3/70B_full_multinode "));
  EXPECT_THAT(command("llama3.3-70b", 2, 1, "model.lora_attn_modules=q"), HasSubstr("must be 1 for LoRA"));
  EXPECT_THAT(command("llama3.2-1b", 2, 1, ""), HasSubstr("must be 1 for llama3_2/1B"));
  EXPECT_THAT(command("llama3.2-1b", 1, 2, "model.quantize_base=true"), HasSubstr("one process or one GPU"));
  EXPECT_THAT(command("qwen2.5-1.5b", 1, 1, "model.quantize_base=true"), HasSubstr("no QLoRA recipe"));
  EXPECT_THAT(command("llama3.2-1b", 1, 1, "output_dir=/x"), HasSubstr("spec.trainer.args[0]"));
}

TEST(Gang, TheMinimumFollowsTheMergedRequests) {
  Json volcano = runtime("torch-volcano",
                         "replicatedJobs: [{name: node, template: {spec: {template: {spec: {priorityClassName: high, "
                         "containers: [{name: node, resources: {requests: {cpu: 1, memory: 1Gi}}}]}}}}}]");
  const Json group = entry(render::render_job(train_job("trainer: {resourcesPerNode: {requests: {cpu: 4}}}"), volcano),
                           names::kPodGroup, "kind");
  EXPECT_EQ(pick(group["spec"], {"minMember", "minResources", "priorityClassName"}),
            yaml("{minMember: 2, minResources: {cpu: '8', memory: 2Gi}, priorityClassName: high}"));
  volcano["spec"]["template"]["metadata"]["annotations"]["scheduling.volcano.sh/queue-name"] = "";
  EXPECT_THAT(refusal([&] { render::render_job(train_job(), volcano); }), HasSubstr("must not be empty"));
}

TEST(Flux, RunsTheCommandAcrossABrokerOnEachNode) {
  const Json objects = rendered("flux-distributed", R"({numNodes: 3, numProcPerNode: 2, command: [lmp, a b],
      resourcesPerNode: {limits: {nvidia.com/gpu: 4}}, env: [{name: FLUX_VIEW_IMAGE, value: view}]})");
  const Json container = container_of(objects);
  EXPECT_EQ(container["command"], yaml("[sh, /etc/flux-config/start.sh, lmp, a b]"));
  EXPECT_EQ(entry(container["env"], "FLUX_HOSTS")["value"], "train-node-0-[0-2]");
  EXPECT_EQ(entry(container["env"], "FLUX_TASKS")["value"], "-N 3 -n 6 -g 2");
  EXPECT_EQ(pod_spec(replicated_jobs(objects[0])[0])["initContainers"][0]["image"], "view");
  EXPECT_FALSE(entry(objects, names::kSecret, "kind").contains("data"));
}

TEST(Collector, ItsAnnotationCanAskOnlyForOurOwnSidecar) {
  Json job = train_job("{}");
  job["metadata"]["annotations"][names::kCollectorAnnotation] =
      R"({"containers": [{"name": "other", "image": "any"}]})";
  EXPECT_THAT(refusal([&] { render::render_job(job, runtime("plain")); }), HasSubstr("is written by a study"));
  job["metadata"]["annotations"][names::kCollectorAnnotation] = R"(["--katib-port=6789"])";
  const Json sidecar = pod_spec(
      replicated_jobs(render::render_job(job, runtime("plain"), {.own_image = "ours"})[0])[0])["initContainers"][0];
  EXPECT_EQ(pick(sidecar, {"image", "command", "args"}), yaml("{image: ours, args: [collect, --katib-port=6789]}"));
}

}  // namespace
}  // namespace trainledger::test
