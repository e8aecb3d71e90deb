#include "services/render/legacy.h"

#include <fmt/core.h>
#include <gmock/gmock.h>

#include "services/render/validate.h"
#include "tests/support/world.h"

namespace trainledger::test {
namespace {

using testing::Contains;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;

// A Master and two Workers.
Json pytorch_job(const std::string& restart_policy, std::string_view run_policy = "{}") {
  Json job = yaml("{apiVersion: kubeflow.org/v1, kind: PyTorchJob, metadata: {name: train}}");
  Json replicas = yaml("{replicas: 1, template: {spec: {containers: [{name: pytorch, image: train}]}}}");
  replicas["restartPolicy"] = restart_policy;
  job["spec"] = {{"pytorchReplicaSpecs", {{"Master", replicas}, {"Worker", replicas}}},
                 {"runPolicy", yaml(run_policy)}};
  job["spec"]["pytorchReplicaSpecs"]["Worker"]["replicas"] = 2;
  render::admit_object(job, "default");
  job["metadata"]["uid"] = "job-1";
  job["metadata"]["creationTimestamp"] = format_time(kStart);
  return job;
}

std::vector<std::string> true_conditions(const World& world) {
  std::vector<std::string> types;
  for (const Json object = tree_of(world.job().object); const Json& item : field(object, "status", "conditions")) {
    if (item["status"] == "True") types.push_back(item["type"]);
  }
  return types;
}

TEST(LegacyJob, SucceedsWithItsMasterWhateverTheWorkersDo) {
  World world;
  world.observe(pytorch_job("Never"));
  world.start_pods(0);
  EXPECT_THAT(true_conditions(world), ElementsAre("Created", "Running"));
  EXPECT_EQ(world.state(), "Pending/Starting");
  world.start_pods();
  EXPECT_EQ(world.state(), "Running/Running");
  world.end_pods(0, /*rank=*/0);
  EXPECT_THAT(true_conditions(world), ElementsAre("Created", "Succeeded"));
  EXPECT_EQ(field(tree_of(world.job().object), "status", "replicaStatuses", "Worker", "succeeded"), 2);
  EXPECT_FALSE(world.job().has_live_pod());
}

TEST(LegacyJob, ReplacedPodsCountTowardsTheBackoffLimit) {
  World world;
  world.observe(pytorch_job("ExitCode", "backoffLimit: 2"));
  world.start_pods();
  world.end_pods(137, /*rank=*/2);
  EXPECT_THAT(true_conditions(world), ElementsAre("Created", "Restarting"));
  world.pass(kSecond);
  world.start_pods();
  EXPECT_THAT(true_conditions(world), ElementsAre("Created", "Running"));
  world.end_pods(137, /*rank=*/1);
  EXPECT_EQ(world.state(), "Failed/BackoffLimitExceeded");
  EXPECT_THAT(text(world.view()["message"]), HasSubstr("(rank 2)"));
  EXPECT_FALSE(world.job().has_live_pod());
}

TEST(LegacyJob, APermanentExitCodeFailsItAndStartsItsTimeToLive) {
  World world;
  world.observe(pytorch_job("ExitCode", "{backoffLimit: 3, ttlSecondsAfterFinished: 60, cleanPodPolicy: All}"));
  world.start_pods();
  world.end_pods(1, /*rank=*/0);
  EXPECT_EQ(world.state(), "Failed/Error");
  EXPECT_EQ(world.view()["restarts"], 0);
  EXPECT_EQ(field(tree_of(world.job().object), "status", "completionTime"), format_time(kStart));
  world.restart();
  world.pass(59 * kSecond);
  EXPECT_FALSE(world.job().has_job_set());
  EXPECT_EQ(world.view()["deleted"], false);
  world.pass(kSecond);
  EXPECT_EQ(world.view()["deleted"], true);
  EXPECT_TRUE(world.engine->jobs().empty());
}

TEST(LegacyJob, NamesAFailedPodThatIsSeenAfterItsFailedJobSet) {
  World world;
  world.observe(pytorch_job("Never"));
  world.start_pods();
  const auto message = [&] { return text(field(condition(tree_of(world.job().object), "Failed"), "message")); };
  Json job_set = tree_of(world.job().job_set);
  job_set["status"]["conditions"] = {make_condition("Failed", true, "FailedJobs", "a job failed", kStart)};
  world.controls = false;
  world.observe(job_set);
  EXPECT_EQ(message(), "FailedJobs: a job failed");
  world.end_pods(3, /*rank=*/1);
  EXPECT_THAT(message(), HasSubstr("(rank 1)"));
  EXPECT_THAT(message(), HasSubstr("exit code 3"));
}

TEST(LegacyJob, StockHostNamesChangeOnlyWhereTheyAreHosts) {
  Json job = pytorch_job("Never");
  job["spec"]["pytorchReplicaSpecs"]["Master"]["template"]["spec"]["containers"][0]["args"] = {
      "--peers=train-worker-0:80,train-worker-1.default.svc:80", "tcp://train-master-0:1", "/ckpt/train-master-0",
      "retrain-master-0"};
  const Json job_set = render::render_legacy_job(job).front();
  EXPECT_EQ(pod_spec(replicated_jobs(job_set)[0])["containers"][0]["args"],
            Json({"--peers=train-worker-0-0.train:80,train-worker-1-0.train:80", "tcp://train-master-0-0.train:1",
                  "/ckpt/train-master-0", "retrain-master-0"}));
}

// A job whose three pods the stock operator has started.
class StockPods : public testing::Test {
 protected:
  StockPods() {
    world_.observe(pytorch_job("OnFailure"));
    for (const auto& [type, index] : {std::pair("master", 0), std::pair("worker", 0), std::pair("worker", 1)})
      see_pod(type, index, "Running");
  }

  void see_pod(const char* type, int index, const char* phase) {
    const std::string name = fmt::format("train-{}-{}", type, index);
    Json pod = yaml("{kind: Pod, spec: {nodeName: gpu-0, containers: [{name: pytorch}]}}");
    pod["metadata"] = {
        {"name", name},
        {"namespace", "default"},
        {"uid", name},
        {"creationTimestamp", format_time(kStart)},
        {"labels", {{names::kReplicaTypeLabel, type}, {names::kReplicaIndexLabel, std::to_string(index)}}},
        {"ownerReferences", Json::array({owner_reference(tree_of(world_.job().object))})}};
    pod["status"]["phase"] = phase;
    world_.observe(pod);
  }

  World world_{/*manage=*/false};
};

TEST_F(StockPods, RunToTheirEndAfterATakeover) {
  EXPECT_EQ(world_.state(), "Running/Running");
  EXPECT_EQ(world_.view()["pods"][2]["rank"], 2);
  world_.take_over();
  EXPECT_EQ(world_.state(), "Running/Running");
  see_pod("master", 0, "Succeeded");
  EXPECT_THAT(true_conditions(world_), ElementsAre("Created", "Succeeded"));
  EXPECT_THAT(world_.effects, Contains("delete Pod/train-worker-1"));
  EXPECT_THAT(world_.effects, Not(Contains("create JobSet/train")));
}

TEST_F(StockPods, MakeWayForAJobSetAtASuspension) {
  world_.take_over();
  world_.pass(kMinute);
  world_.set_suspended(true);
  EXPECT_FALSE(world_.job().has_live_pod());
  world_.pass(kMinute);
  world_.set_suspended(false);
  world_.start_pods();
  EXPECT_EQ(world_.state(), "Running/Running");
  EXPECT_FALSE(world_.job().has_stand_in());
}

Json tf_job(std::string_view counts, std::string_view more = "{}") {
  Json job = yaml("{apiVersion: kubeflow.org/v1, kind: TFJob, metadata: {name: train}}");
  job["spec"] = yaml(more);
  for (const Json given = yaml(counts); const auto& role : given.items()) {
    Json& replicas = job["spec"]["tfReplicaSpecs"][role.key()] =
        yaml("template: {spec: {containers: [{name: tensorflow, image: train}]}}");
    replicas["replicas"] = role.value();
  }
  render::admit_object(job, "default");
  job["metadata"].update({{"uid", "job-1"}, {"creationTimestamp", format_time(kStart)}});
  return job;
}

// After each of these ranks has succeeded in turn.
std::vector<std::string> states_after(const Json& job, std::initializer_list<int64_t> ranks) {
  World world;
  world.observe(job);
  world.start_pods();
  std::vector<std::string> phases;
  for (const int64_t rank : ranks) {
    world.end_pods(0, rank);
    phases.push_back(text(world.view()["phase"]));
  }
  EXPECT_FALSE(world.job().has_live_pod());
  return phases;
}

TEST(TfJob, EndsWithItsChiefOrFirstWorkerWhileItsServersRun) {
  EXPECT_THAT(states_after(tf_job("{Chief: 1, Worker: 2, PS: 1}"), {1, 2, 0}),
              ElementsAre("Running", "Running", "Succeeded"));
  EXPECT_THAT(states_after(tf_job("{Worker: 3, PS: 1}"), {1, 0}), ElementsAre("Running", "Succeeded"));
  EXPECT_THAT(states_after(tf_job("{Worker: 2, PS: 1}", "successPolicy: AllWorkers"), {0, 2, 1}),
              ElementsAre("Running", "Running", "Succeeded"));
}

TEST(TfJob, TellsEachPodTheClusterAndItsOwnTask) {
  const Json job_set = render::render_legacy_job(tf_job("{Worker: 2, PS: 1, Evaluator: 0}")).front();
  const Json& env = field(field(pod_spec(entry(replicated_jobs(job_set), "worker")), "containers").at(0), "env");
  EXPECT_EQ(yaml(replace_all(text(field(entry(env, "TF_CONFIG"), "value")), legacy::kOwnIndex, "1")), yaml(R"(
cluster: {worker: ['train-worker-0-0.train:2222', 'train-worker-1-0.train:2222'], ps: ['train-ps-0-0.train:2222']}
task: {type: worker, index: 1}
environment: cloud)"));
}

TEST(LegacyJob, GetsANewJobSetForANewSizeAndSpendsNoRestart) {
  World world;
  Json job = pytorch_job("Never", "backoffLimit: 0");
  job["spec"]["elasticPolicy"] = yaml("{minReplicas: 2, maxReplicas: 4}");
  world.observe(job);
  world.start_pods();
  job = tree_of(world.job().object);
  job[size_path(names::kPyTorchJob)] = 3;
  world.observe(job);
  world.start_pods();
  EXPECT_EQ(world.state(), "Running/Running");
  EXPECT_EQ(world.job().job_set.replicated_job("worker").replicas, 3);
  EXPECT_EQ(world.job().attempt_count(), 2);
  EXPECT_EQ(world.view()["restarts"], 0);
}

TEST(TfJob, KnowsItsIndexBeforeAVariableOfTheUsersIsReplaced) {
  Json job = tf_job("{Worker: 2}");
  job["spec"]["tfReplicaSpecs"]["Worker"]["template"]["spec"]["containers"][0]["env"] =
      yaml("[{name: TF_CONFIG, value: own}]");
  const Json env = pod_spec(replicated_jobs(render::render_legacy_job(job).front())[0])["containers"][0]["env"];
  EXPECT_EQ(env[0]["name"], legacy::kIndexVariable);
  EXPECT_THAT(text(env[1]["value"]), HasSubstr(legacy::kOwnIndex));
}

TEST(MpiJob, ReplacesALauncherThatIsNeverRestartedUpToItsBackoffLimit) {
  Json job = yaml(R"(
apiVersion: kubeflow.org/v2beta1
kind: MPIJob
metadata: {name: train}
spec:
  runPolicy: {backoffLimit: 2}
  mpiReplicaSpecs:
    Launcher: {restartPolicy: Never, template: {spec: {containers: [{name: run, image: mpi}]}}}
    Worker: {replicas: 1, template: {spec: {containers: [{name: serve, image: mpi}]}}})");
  render::admit_object(job, "default");
  job["metadata"].update({{"uid", "job-1"}, {"creationTimestamp", format_time(kStart)}});
  World world;
  world.observe(job);
  for (const char* ending : {"Restarting", "Failed"}) {
    world.pass(kSecond);
    world.start_pods();
    world.end_pods(1, /*rank=*/0);
    EXPECT_THAT(true_conditions(world), ElementsAre("Created", ending));
  }
}

}  // namespace
}  // namespace trainledger::test
