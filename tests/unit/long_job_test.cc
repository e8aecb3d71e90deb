// Jobs with more attempts than are kept in full.

#include <gmock/gmock.h>

#include "services/engine/history.h"
#include "services/maintenance/rebuild.h"
#include "services/maintenance/retention.h"
#include "services/maintenance/verify.h"
#include "tests/support/world.h"

namespace trainledger::test {
namespace {

// The test plays JobSet's controller, for a job of two pods with one GPU each.
class LongJob : public testing::Test {
 protected:
  LongJob() {
    world_.controls = false;
    world_.observe(train_job("trainer: {resourcesPerNode: {limits: {nvidia.com/gpu: 1}}}"));
  }

  Pod start(int64_t rank) {
    const Millis now = world_.clock.now();
    Pod pod{.uid = "pod-" + std::to_string(1000 + ++pods_),
            .name = "train-" + std::to_string(pods_),
            .job_set = "jobset-1",
            .replicated_job = "node",
            .index = rank,
            .restart = restarts_,
            .node = "gpu-" + std::to_string(rank),
            .phase = PodPhase::kRunning,
            .created_at = now,
            .scheduled_at = now,
            .gpus = 1,
            .containers = {{.name = "node", .running_since = now}}};
    tell(pod);
    return pod;
  }

  void end(Pod pod, int64_t code) {
    pod.phase = code == 0 ? PodPhase::kSucceeded : PodPhase::kFailed;
    Container& container = pod.containers.back();
    container.exit = {code, code == 0 ? "Completed" : "Error", "", std::exchange(container.running_since, 0),
                      world_.clock.now()};
    tell(pod);
  }

  void restart_job_set() {
    Json job_set = tree_of(world_.engine->job("job-1")->job_set);
    job_set["status"]["restarts"] = ++restarts_;
    world_.engine->submit(observation_of(job_set).value());
  }

  // One GPU-hour, on gpu-0.
  void fail_an_attempt() {
    const Pod pod = start(0);
    world_.pass(kHour);
    end(pod, 1);
    restart_job_set();
  }

  void finish() {
    end(start(0), 0);
    Json job_set = tree_of(world_.engine->job("job-1")->job_set);
    job_set["status"]["conditions"].push_back(
        make_condition("Completed", true, "AllJobsCompleted", "", world_.clock.now()));
    world_.observe(job_set);
    ASSERT_EQ(world_.state(), "Succeeded/AllJobsCompleted");
    EXPECT_THAT(maintenance::verify(world_.store).problems, testing::IsEmpty());
  }

  void tell(const Pod& pod, bool deleted = false) {
    world_.engine->submit(observation_of(pod, std::string("default"), deleted));
  }

  World world_;
  int64_t restarts_ = 0;
  int64_t pods_ = 0;
};

TEST_F(LongJob, APodThatOutlivesTwentyAttemptsIsBilledUntilItGoes) {
  const Pod first = start(0);
  world_.pass(kSecond);
  Pod slow = start(1);
  end(first, 1);
  slow.deleting_at = world_.clock.now();
  tell(slow);
  restart_job_set();
  for (int i = 0; i < 24; ++i) fail_an_attempt();
  tell(slow, /*deleted=*/true);
  finish();
  EXPECT_NEAR(world_.view()["gpuHours"].get<double>(), 48, 0.001);
  EXPECT_EQ(world_.view()["attempts"].back()["number"], 26);
  EXPECT_EQ(world_.view()["gpusHeld"], 0);
}

TEST_F(LongJob, APodThatNeverGoesHoldsUpNothing) {
  Pod lost = start(1);
  lost.deleting_at = world_.clock.now();
  tell(lost);
  restart_job_set();
  for (int i = 0; i < 105; ++i) fail_an_attempt();
  lost.phase = PodPhase::kUnknown;
  tell(lost);
  finish();
  EXPECT_EQ(world_.view()["attempts"].back()["number"], 107);
  EXPECT_EQ(world_.view()["gpusHeld"], 0);
}

TEST_F(LongJob, KeepsItsStartAndItsFailuresThroughHundredsOfAttempts) {
  for (int i = 0; i < 230; ++i) fail_an_attempt();
  finish();
  const Json view = world_.view();
  EXPECT_EQ(time_of(view["startedAt"]), kStart);
  EXPECT_EQ(view["restarts"], 230);
  EXPECT_NEAR(view["gpuHours"].get<double>(), 230, 0.001);
  EXPECT_EQ(world_.store.failures({.limit = 1000}).size(), 230);
}

TEST_F(LongJob, TheRestartOfOneJobBeginsAnAttempt) {
  end(start(0), 1);
  world_.pass(kSecond);
  Pod again = world_.job().pods.begin()->second.pod;
  again.uid = "pod-2000";
  again.phase = PodPhase::kPending;
  again.created_at = world_.clock.now();
  again.containers = {{.name = "node"}};
  again.job_restart = 1;
  tell(again);
  world_.engine->settle();
  EXPECT_EQ(world_.view()["restarts"], 1);
  EXPECT_EQ(world_.view()["attempts"].back()["cause"], "Restarted");
}

TEST_F(LongJob, ItsCountersOutlastPruningAndANewLabel) {
  for (int i = 0; i < 3; ++i) fail_an_attempt();
  finish();
  world_.observe(tree_of(world_.job().job_set), /*deleted=*/true);
  world_.observe(tree_of(world_.job().object), /*deleted=*/true);
  world_.pass(kHour);
  ASSERT_EQ(
      maintenance::prune(*world_.engine, maintenance::choose_prunable(world_.store, {.age = 0}, world_.clock.now()))
          .size(),
      1);
  world_.engine->settle();
  maintenance::rebuild_stale_tables(world_.store, {"team"});
  int64_t restarts = 0;
  for (const auto& [key, value] : world_.store.tallies())
    restarts += projections::read_tally_key(key).metric == "jobs_restarts_total" ? value : 0;
  EXPECT_EQ(restarts, 3);
}

}  // namespace
}  // namespace trainledger::test
