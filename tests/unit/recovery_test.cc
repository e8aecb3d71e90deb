// The rules of recovery, on the real engine. tests/recovery has whole years of it.
#include <gmock/gmock.h>

#include "services/json/objects.h"
#include "services/maintenance/verify.h"
#include "services/output/checkpoints.h"
#include "services/output/patterns.h"
#include "services/output/reader.h"
#include "services/projections/jobs.h"
#include "services/reduce/options.h"
#include "services/reduce/troubles.h"
#include "tests/support/world.h"

namespace trainledger::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

constexpr const char* kGpuError = "RuntimeError: CUDA error: uncorrectable ECC error encountered\n";
constexpr const char* kBug = "ValueError: bad batch\n";

// A job of two ranks with a GPU each, on a cluster of twenty nodes whose scheduler takes the first that it may.
class Recovering : public testing::Test {
 protected:
  Recovering() { add_nodes(20); }
  ~Recovering() override { EXPECT_THAT(maintenance::verify(world_.store).problems, IsEmpty()); }

  void add_nodes(int count) {
    for (int i = 0; i < count; ++i) set_ready(fmt::format("n{:02}", i), true);
  }

  void set_ready(const std::string& node, bool ready) {
    world_.observe({{"kind", names::kNode},
                    {"metadata", {{"name", node}, {"uid", node}}},
                    {"status", {{"conditions", {make_condition("Ready", ready, "Kubelet", "", world_.clock.now())}}}}});
  }

  void submit(const StringMap& annotations = {}) {
    Json job = train_job("trainer: {resourcesPerNode: {limits: {nvidia.com/gpu: 1}}}");
    job["metadata"]["annotations"] = annotations;
    job["metadata"]["annotations"].emplace(names::kRecoveryAnnotation, "true");
    world_.observe(job);
    start();
  }

  void start() {
    for (int i = 0; i < 70 && !world_.job().has_live_pod(); ++i) world_.pass(kSecond);
    const AttemptPlan plan = world_.job().recovery.plan.value();
    int next = 0;
    for (const int64_t rank : {0, 1}) {
      while (plan.excluded.contains(fmt::format("n{:02}", next)) ||
             plan.disfavoured.contains(fmt::format("n{:02}", next)))
        ++next;
      world_.change_pods(rank, [&](Pod& pod) {
        pod.node = fmt::format("n{:02}", next);
        pod.phase = PodPhase::kRunning;
        pod.scheduled_at = pod.containers.back().running_since = world_.clock.now();
      });
      ++next;
    }
  }

  std::string pod_of(int64_t rank) const {
    return reduce::pods_of_present_attempt(world_.engine->jobs().at("job-1")).at(rank)->pod.uid;
  }

  void print(Sample sample) {
    world_.submit(engine::Report{"job-1", SamplesRecorded{pod_of(0), "node", "", {std::move(sample)}}});
  }

  void train(int64_t from, int64_t to, Millis step_time = 10 * kSecond) {
    for (int64_t step = from; step <= to; ++step) {
      world_.pass(step_time);
      print({.step = step, .metrics = {{"loss", "1"}}});
    }
  }

  void fail(int64_t rank, const std::string& output) {
    world_.engine->submit(engine::Report{"job-1", patterns_.saved_output(pod_of(rank), "node", output)});
    world_.end_pods(1, rank);
    world_.pass(2 * kSecond);
  }

  std::string variable(const char* name) const {
    const Json job_set = tree_of(world_.job().job_set);
    return text(
        field(entry(field(field(pod_spec(replicated_jobs(job_set).at(0)), "containers").at(0), "env"), name), "value"));
  }

  std::set<std::string> excluded() const { return world_.job().recovery.plan->excluded; }
  std::string last_decision() const { return text(world_.view()["recovery"]["lastDecision"]); }
  NodeRecord record_of(const std::string& node) const { return engine::node_records_of(world_.store)[node]; }

  World world_;
  output::FailurePatterns patterns_;
};

TEST_F(Recovering, AFaultOfANodeCostsNoRestartAndLeavesItOut) {
  submit();
  train(1, 10);
  print({.checkpoint = "/data/a$(b)"});
  train(11, 15);
  fail(1, kGpuError);
  start();
  EXPECT_EQ(world_.state(), "Running/Running");
  EXPECT_THAT(excluded(), ElementsAre("n01"));
  EXPECT_EQ(variable(names::kAttemptVariable), "2");
  EXPECT_EQ(variable(names::kCheckpointVariable), "/data/a$$(b)");
  EXPECT_EQ(variable(names::kCheckpointStepVariable), "10");
  const Json view = world_.view();
  EXPECT_EQ(view["restarts"], 1);
  EXPECT_EQ(view["recovery"]["countedRetries"], 0);
  EXPECT_EQ(view["attempts"][0]["failure"]["node"], "n01");
  EXPECT_EQ(view["attempts"][1]["cause"], "Restarted");
}

TEST_F(Recovering, OnlyTheWorkAfterTheCheckpointIsLost) {
  submit();
  world_.pass(kMinute);
  train(1, 10);
  print({.checkpoint = "/data/10"});
  train(11, 15);
  fail(1, kGpuError);
  start();
  train(11, 20);
  const Json view = world_.view();
  EXPECT_EQ(view["attempts"][1]["resumedFromStep"], 10);
  EXPECT_EQ(view["goodput"]["seconds"], (Json{{"productive", 200}, {"startup", 60}, {"lost", 50}, {"stalled", 0}}));
  EXPECT_NEAR(view["gpuHoursLost"].get<double>(), 2 * 50.0 / 3600, 1e-6);
  EXPECT_NEAR(view["goodput"]["ratio"].get<double>(), 200.0 / 312, 1e-5);
}

TEST_F(Recovering, AnAttemptsFirstStepShowsWhatWasKept) {
  submit();
  train(1, 15);
  fail(1, kGpuError);
  start();
  train(13, 14);
  EXPECT_EQ(world_.view()["attempts"][0]["seconds"]["lost"], 30);
  fail(1, kGpuError);
  start();
  train(1, 2);
  EXPECT_EQ(world_.view()["goodput"]["seconds"]["productive"], 20);
}

TEST_F(Recovering, ACheckpointThatIsOnlyBegunIsNotHandedOn) {
  submit();
  train(1, 2);
  print({.checkpoint = "/data/2", .is_saving = true});
  print({.checkpoint = "/data/2/optimizer.bin"});
  train(3, 4);
  print({.checkpoint = "/data/4", .is_saving = true});
  fail(0, kGpuError);
  EXPECT_EQ(variable(names::kCheckpointVariable), "/data/2");
}

TEST_F(Recovering, ADamagedCheckpointMakesWayForTheOneBefore) {
  submit();
  for (const int64_t step : {1, 2}) {
    train(step, step);
    print({.checkpoint = fmt::format("/data/{}", step)});
  }
  fail(0, kGpuError);
  start();
  fail(0, "RuntimeError: PytorchStreamReader failed reading zip archive\n");
  start();
  EXPECT_EQ(variable(names::kCheckpointVariable), "/data/1");
  EXPECT_EQ(world_.view()["recovery"]["countedRetries"], 0);
}

TEST_F(Recovering, ACheckpointThatIsDamagedEachTimeDoesNotKeepTheJobGoing) {
  submit({{names::kRecoveryLimitAnnotation, "2"}});
  train(1, 1);
  print({.checkpoint = "/data/1"});
  for (int round = 0; round < 2; ++round) {
    if (round > 0) start();
    train(2, 2);
    print({.checkpoint = "/data/2"});
    fail(0, kGpuError);
    start();
    fail(0, "RuntimeError: PytorchStreamReader failed reading zip archive\n");
  }
  EXPECT_THAT(last_decision(), HasSubstr("no further in 3 attempts"));
}

TEST_F(Recovering, ALineThatSaysWhereCheckpointsWillGoIsNoneAndHidesNone) {
  submit();
  print({.checkpoint = "/data", .is_saving = true});
  train(1, 2);
  EXPECT_FALSE(world_.view().contains("checkpoint"));
  print({.checkpoint = "/data/20260101", .checkpoint_step = 20260101, .is_saving = true});
  train(3, 3);
  EXPECT_EQ(world_.view()["checkpoint"]["step"], 2);
}

TEST_F(Recovering, AJobThatCountsStepsWithinEpochsGetsFurtherAndLosesNothing) {
  submit({{names::kRecoveryLimitAnnotation, "0"}});
  for (const char* epoch : {"1", "2", "3"}) {
    for (const int64_t step : {1, 2, 3}) {
      world_.pass(10 * kSecond);
      print({.step = step, .metrics = {{"epoch", epoch}}});
    }
    print({.checkpoint = fmt::format("/data/epoch_{}.pt", epoch)});
    fail(0, kGpuError);
    start();
  }
  EXPECT_EQ(world_.state(), "Running/Running");
  EXPECT_EQ(world_.view()["goodput"]["seconds"]["productive"], 90);
}

TEST_F(Recovering, AStoppedProcessIsAHangOnlyIfTheJobFallsSilent) {
  submit();
  world_.change_pods(1, [&](Pod& pod) { pod.frozen_since = world_.clock.now(); });
  train(1, 30, kSecond);
  EXPECT_EQ(reduce::occasion_of_hang(world_.job()), "");
  world_.pass(10 * kSecond);
  EXPECT_NE(reduce::occasion_of_hang(world_.job()), "");
}

TEST_F(Recovering, AJobThatGivesItsOwnTimeMayHangBeforeItsFirstProgress) {
  submit({{names::kStallAnnotation, "5m"}});
  world_.pass(29 * kMinute);
  EXPECT_EQ(world_.state(), "Running/Running");
  world_.pass(2 * kMinute);
  EXPECT_EQ(world_.view()["attempts"][0]["failure"]["reason"], "Hung");
}

TEST_F(Recovering, AFaultOfTheCodeAtTheSameStepOnAnotherNodeEndsTheJob) {
  world_.observe(runtime("jax-distributed", "{failurePolicy: {maxRestarts: 9}}"));
  submit();
  train(1, 5);
  fail(0, kBug);
  start();
  train(1, 7);
  fail(0, kBug);
  start();
  EXPECT_EQ(world_.view()["recovery"]["countedRetries"], 2);
  train(1, 7);
  fail(0, kBug);
  EXPECT_EQ(world_.state(), "Failed/Error");
  EXPECT_THAT(last_decision(), HasSubstr("at step 7 on another node too"));
  EXPECT_THAT(text(world_.view()["warnings"].at(0)), HasSubstr("on another node too"));
  EXPECT_THAT(engine::node_records_of(world_.store), IsEmpty());
}

TEST_F(Recovering, FaultsOfTheCodeSpendTheManifestsOwnRestarts) {
  world_.observe(runtime(
      "jax-distributed",
      "{failurePolicy: {maxRestarts: 1}, replicatedJobs: [{name: node, template: {spec: {backoffLimit: 0}}}]}"));
  submit();
  EXPECT_FALSE(tree_of(world_.job().job_set)["spec"].contains("failurePolicy"));
  train(1, 2);
  fail(0, kBug);
  start();
  fail(0, kGpuError);
  start();
  train(1, 9);
  fail(0, kBug);
  EXPECT_THAT(last_decision(), HasSubstr("allows no more than 1 restart"));
  EXPECT_EQ(world_.state(), "Failed/Error");
}

TEST_F(Recovering, AJobThatFailsEverywhereEndsAndConvictsNoNode) {
  submit({{names::kRecoveryLimitAnnotation, "5"}});
  std::vector<Millis> pauses;
  for (int attempt = 1; attempt <= 5; ++attempt) {
    fail(0, kGpuError);
    const RecoveryDecision decision = world_.job().recovery.decisions.back();
    pauses.push_back((decision.not_before - decision.at) / kSecond);
    world_.restart();
    start();
  }
  fail(0, kGpuError);
  EXPECT_THAT(pauses, ElementsAre(1, 2, 4, 8, 16));
  EXPECT_EQ(world_.state(), "Failed/Error");
  EXPECT_THAT(engine::node_records_of(world_.store), IsEmpty());
}

TEST_F(Recovering, AFailureIsAStrikeOnceTheJobHasGotPastItElsewhere) {
  submit();
  train(1, 3);
  fail(1, kGpuError);
  start();
  train(1, 3);
  EXPECT_THAT(record_of("n01").strikes, IsEmpty());
  train(4, 9);
  world_.restart();
  train(10, 11);
  EXPECT_EQ(record_of("n01").strikes.size(), 1);
}

TEST_F(Recovering, AnEvictedPodThatExitsWithZeroHasNotFinished) {
  submit();
  world_.change_pods(-1, [&](Pod& pod) { pod.disruption = {"EvictionByEvictionAPI", "", world_.clock.now()}; });
  world_.end_pods(0);
  start();
  EXPECT_EQ(world_.state(), "Running/Running");
  EXPECT_EQ(world_.view()["attempts"][0]["failure"]["class"], "preemption");
  EXPECT_THAT(excluded(), IsEmpty());
}

TEST_F(Recovering, AHangIsDecidedOnWithEveryRanksOutput) {
  submit();
  train(1, 30);
  const Millis silent_since = world_.clock.now();
  world_.pass(kMinute);
  const std::string occasion = reduce::occasion_of_hang(world_.job());
  for (const int64_t rank : {0, 1}) {
    EXPECT_EQ(world_.state(), "Running/Stalled");
    world_.submit(
        engine::Report{"job-1", OutputSaved{{.pod = pod_of(rank),
                                             .container = "node",
                                             .text = "last",
                                             .occasion = occasion,
                                             .last_line_at = silent_since + (rank == 0 ? 50 * kSecond : 0)}}});
  }
  start();
  const Json failure = world_.view()["attempts"][0]["failure"];
  EXPECT_EQ(failure["reason"], "Hung");
  EXPECT_EQ(failure["lastOutput"], "last");
  EXPECT_THAT(excluded(), ElementsAre("n01"));
  EXPECT_EQ(world_.view()["goodput"]["seconds"]["stalled"], 60);
}

TEST_F(Recovering, AHangThatComesAgainAtItsStepIsGivenTwiceAsLong) {
  submit();
  train(1, 5);
  world_.pass(kMinute);
  world_.pass(15 * kSecond);
  start();
  train(1, 2);
  EXPECT_EQ(reduce::allowed_silence(world_.job()), kMinute);
  train(3, 5);
  EXPECT_EQ(reduce::allowed_silence(world_.job()), 2 * kMinute);
}

TEST_F(Recovering, ANodeThatIsNotReadyIsKeptWhileTheJobIsHeard) {
  submit();
  set_ready("n01", false);
  train(1, 20);
  EXPECT_EQ(world_.view()["restarts"], 0);
  world_.pass(30 * kSecond);
  EXPECT_EQ(world_.view()["attempts"][0]["failure"]["reason"], "NodeLost");
}

TEST_F(Recovering, ALostPodIsGivenUpOnlyAfterItsPeerHasStopped) {
  submit();
  world_.controls = false;
  set_ready("n01", false);
  world_.pass(2 * kMinute);
  EXPECT_EQ(world_.state(), "Pending/Recovering");
  EXPECT_EQ(std::ranges::count(world_.effects, "create JobSet/train"), 1);
  EXPECT_TRUE(std::ranges::none_of(world_.job().pods, [](const auto& item) { return item.second.gone; }));
  world_.end_pods(143, 0);
  world_.pass(kSecond);
  EXPECT_EQ(std::ranges::count(world_.effects, "create JobSet/train"), 2);
  EXPECT_EQ(variable(names::kUnfencedVariable), "n01");
}

TEST_F(Recovering, ALostNodeIsLeftOutEvenIfNoOtherCanBeSpared) {
  submit();
  world_.submit(engine::Listed{.kind = names::kNode, .uids = {"n00", "n01", "n02"}});
  set_ready("n01", false);
  world_.pass(kMinute);
  world_.pass(kSecond);
  EXPECT_THAT(excluded(), ElementsAre("n01"));
}

TEST_F(Recovering, TheOnlyNodesAreNotLeftOut) {
  submit();
  world_.submit(engine::Listed{.kind = names::kNode, .uids = {"n00", "n01"}});
  fail(1, kGpuError);
  EXPECT_THAT(excluded(), IsEmpty());
  EXPECT_THAT(world_.job().recovery.plan->disfavoured, ElementsAre("n01"));
}

TEST_F(Recovering, BetweenAttemptsTheStatusShowsNothingActive) {
  submit();
  EXPECT_EQ(world_.job().object.status->jobs.at(0).active, 1);
  set_ready("n01", false);
  world_.pass(kMinute);
  ASSERT_FALSE(world_.job().has_job_set());
  EXPECT_EQ(world_.job().object.status->jobs.at(0).active, 0);
}

TEST_F(Recovering, LostPodsWithNoPeerGetFiveMinutes) {
  submit();
  world_.controls = false;
  for (const char* node : {"n00", "n01"}) set_ready(node, false);
  world_.pass(5 * kMinute - kSecond);
  EXPECT_TRUE(world_.job().has_live_pod());
  world_.pass(kSecond);
  EXPECT_EQ(variable(names::kUnfencedVariable), "n00,n01");
}

TEST_F(Recovering, AJobThatFindsNoPlaceLeavesOutFewerNodesButNotAnOperators) {
  world_.engine->record_node(reduce::record_of_quarantine(world_.engine->fleet(), "n09", 0, "fan", world_.clock.now()),
                             "");
  submit();
  fail(1, kGpuError);
  EXPECT_THAT(excluded(), ElementsAre("n01", "n09"));
  for (int round = 0; round < 2; ++round) {
    world_.change_pods(-1, [](Pod& pod) { pod.unscheduled = {"Unschedulable"}; });
    world_.pass(5 * kMinute);
    EXPECT_THAT(excluded(), ElementsAre("n09"));
    EXPECT_EQ(std::ranges::count(world_.effects, "create JobSet/train"), 3);
  }
  EXPECT_EQ(world_.view()["restarts"], 1);
}

TEST_F(Recovering, AResumedJobGetsItsCheckpoint) {
  submit();
  train(1, 2);
  print({.checkpoint = "/data/2"});
  world_.set_suspended(true);
  world_.pass(kHour);
  world_.set_suspended(false);
  start();
  train(3, 4);
  EXPECT_EQ(variable(names::kCheckpointVariable), "/data/2");
  EXPECT_EQ(world_.view()["attempts"][1]["cause"], "Resumed");
  EXPECT_EQ(world_.view()["restarts"], 0);
  EXPECT_EQ(world_.view()["goodput"]["ratio"], 1);
}

TEST_F(Recovering, PodsThatAreSeenBeforeTheirJobSetsResumeAreNotReplaced) {
  Json job = train_job("suspend: true");
  job["metadata"]["annotations"][names::kRecoveryAnnotation] = "true";
  world_.observe(job);
  world_.executes = world_.controls = false;
  world_.pass(kMinute);
  world_.set_suspended(false);
  world_.submit(observation_of(Pod{.uid = "pod", .job_set = "jobset-1", .created_at = world_.clock.now()},
                               std::string("default")));
  EXPECT_EQ(world_.job().pods.size(), 1);
  EXPECT_THAT(world_.job().recovery.decisions, IsEmpty());
}

TEST_F(Recovering, ADropInPaceIsFlaggedAndStopsTheJobOnlyOnRequest) {
  submit({{names::kStopOnAnnotation, "diverged"}});
  train(1, 60);
  train(61, 80, 20 * kSecond);
  EXPECT_FALSE(world_.view()["progress"].contains("slowSince"));
  train(81, 100, 20 * kSecond);
  EXPECT_THAT(text(world_.view()["warnings"].at(0)), HasSubstr("2.0 times as long"));
  EXPECT_EQ(projections::job_in(world_.store.jobs({}).at(0)).progress.slow_since, kStart + 580 * kSecond);
  train(101, 130);
  EXPECT_THAT(world_.view()["warnings"], IsEmpty());
  print({.step = 131, .metrics = {{"loss", "nan"}}});
  EXPECT_EQ(world_.state(), "Failed/Diverged");
  EXPECT_FALSE(world_.job().has_live_pod());
}

TEST(Quarantine, ComesWithTheSecondStrikeAndDoublesOnProbation) {
  std::map<std::string, NodeRecord> records;
  const auto strike = [&](const std::string& node, Millis at) {
    const auto recorded = reduce::record_of_strike({records, 20}, node, {"job", kStart + at}, kStart + at).value();
    records[node] = recorded.record;
    return recorded.change == NodeChange::kQuarantined ? recorded.record.quarantine->until - kStart - at : 0;
  };
  EXPECT_EQ(strike("a", 0), 0);
  EXPECT_EQ(strike("a", 8 * kDay), 0);
  EXPECT_EQ(strike("a", 9 * kDay), kDay);
  EXPECT_EQ(strike("a", 16 * kDay + kHour), 2 * kDay);
  for (const char* node : {"b", "c"}) strike(node, 17 * kDay);
  EXPECT_EQ(strike("b", 17 * kDay + 1), kDay);
  EXPECT_EQ(strike("c", 17 * kDay + 1), 0) << "a tenth of the nodes are in quarantine";
  records["c"] = reduce::record_of_lifting("c", kStart + 18 * kDay).record;
  EXPECT_FALSE(reduce::record_of_strike({records, 20}, "c", {"job", kStart + 17 * kDay}, kStart + 18 * kDay));
}

TEST(Rhythm, AllowsALongPauseOnlyAtTheStepsWhereItIsDue) {
  reduce::Rhythm rhythm;
  Millis now = kStart;
  int64_t step = 0;
  const auto silence_at = [&](int64_t last, int64_t total = 100'000) {
    while (step < last) {
      now += 10 * kSecond + (step != 0 && step % 1000 == 0 ? 20 * kMinute : 0);
      rhythm.add({now, 1, ++step});
    }
    return rhythm.longest_silence(1, total) / kMinute;
  };
  EXPECT_EQ(silence_at(15), 360);
  EXPECT_EQ(silence_at(999), 30);
  EXPECT_EQ(silence_at(1500), 80);
  EXPECT_EQ(silence_at(5500), 10);
  EXPECT_EQ(silence_at(5500, /*total=*/0), 40);
  EXPECT_EQ(silence_at(6000), 40);
  EXPECT_EQ(silence_at(6500, /*total=*/6500), 80);
}

TEST(CheckpointLines, AnExportedModelDoesNotReplaceACheckpoint) {
  output::OutputReader reader;
  EXPECT_EQ(reader.read("Saved model to a/m.pt\n").back().checkpoint, "a/m.pt");
  reader.read("Saved checkpoint to a/3.pt\n");
  EXPECT_THAT(reader.read("Saved traced model to b/m.pt\n"), IsEmpty());
}

TEST(CheckpointLines, GiveThePathAndTheStep) {
  const auto read = [](std::string_view line) {
    const auto found = output::checkpoint_in(line);
    return found ? fmt::format("{} {} {}", found->is_saving ? "saving" : "saved", found->checkpoint,
                               found->checkpoint_step.value_or(-1))
                 : "";
  };
  EXPECT_EQ(read("[INFO|trainer.py:3503] Saving model checkpoint to out/checkpoint-500"),
            "saving out/checkpoint-500 500");
  EXPECT_EQ(read("successfully saved checkpoint at iteration 2000 to /ckpt/gpt"), "saved /ckpt/gpt 2000");
  EXPECT_EQ(read("Epoch 3: saving model to 'my runs/w.keras'"), "saving my runs/w.keras -1");
  EXPECT_EQ(read("Checkpoint saved at /data/step_40.pt."), "saved /data/step_40.pt 40");
  EXPECT_EQ(read("Error saving checkpoint to /data/a"), "");
  EXPECT_EQ(read("Saving best model to /data/best.pt"), "");
  EXPECT_EQ(read("Model checkpoint saved to a/model-00001-of-00002.bin"), "saving a/model-00001-of-00002.bin -1");
  EXPECT_EQ(read("saving checkpoint to out"), "saving out -1");
  EXPECT_EQ(read("Saving model checkpoint to out/tmp-checkpoint-5"), "saving out/checkpoint-5 5");
  for (const char* line :
       {"saving checkpoint now", "Saving checkpoint to disk", "Saved model 3/10", "Saving model checkpoint.",
        "Saving checkpoint at 2025-05-01T10:00:00", "Saved checkpoint to a/1.pt.tmp"})
    EXPECT_EQ(read(line), "") << line;
}

class ShortOfNodes : public Recovering {
 protected:
  // After a node's fault, only rank 0 finds a place.
  void wait_for_place(const char* min_nodes) {
    submit({{names::kMinNodesAnnotation, min_nodes}});
    train(1, 3);
    fail(1, kGpuError);
    for (int i = 0; i < 70 && !world_.job().has_live_pod(); ++i) world_.pass(kSecond);
    world_.start_pods(0);
    world_.change_pods(1, [&](Pod& pod) { pod.unscheduled = {"Unschedulable", "no GPU is free", world_.clock.now()}; });
    world_.pass(2 * kMinute);
    ASSERT_EQ(world_.job().job_set.trainer().pod_count(), 2);
    world_.pass(kMinute + kSecond);
  }
};

TEST_F(ShortOfNodes, AJobGoesOnWithThoseThatItFound) {
  wait_for_place("1");
  for (int i = 0; i < 70 && !world_.job().has_live_pod(); ++i) world_.pass(kSecond);
  world_.start_pods();
  EXPECT_EQ(world_.job().job_set.trainer().pod_count(), 1);
  EXPECT_EQ(world_.state(), "Running/Running");
  EXPECT_THAT(excluded(), ElementsAre("n01"));
  EXPECT_EQ(variable(names::kAttemptVariable), "3");
}

TEST_F(ShortOfNodes, AJobThatNeedsMoreWaits) {
  wait_for_place("2");
  EXPECT_EQ(world_.job().job_set.trainer().pod_count(), 2);
  EXPECT_EQ(world_.job().resizes, 0);
}

}  // namespace
}  // namespace trainledger::test
