#include <gmock/gmock.h>

#include "services/output/patterns.h"
#include "tests/support/world.h"

namespace trainledger::test {
namespace {

using testing::HasSubstr;

// A job of three ranks that has run for half an hour on a GPU each.
class Diagnosis : public testing::Test {
 protected:
  Diagnosis() {
    world_.observe(train_job("trainer: {numNodes: 3, resourcesPerNode: {limits: {nvidia.com/gpu: 1}}}"));
    world_.start_pods();
    world_.pass(30 * kMinute);
  }

  // All in one commit, so that the JobSet stops none of them.
  void fail(int64_t rank, Millis ago, int64_t code, const std::string& output, const std::string& reason = "Error",
            const Note& disruption = {}) {
    for (auto [uid, record] : world_.job().pods) {
      if (record.pod.index != rank) continue;
      record.pod.phase = PodPhase::kFailed;
      record.pod.disruption = disruption;
      Container& container = record.pod.containers[0];
      container.exit = {code, reason, "", std::exchange(container.running_since, 0), world_.clock.now() - ago};
      world_.engine->submit(observation_of(record.pod, std::string("default")));
      world_.engine->submit(engine::Report{"job-1", patterns_.saved_output(uid, "node", output)});
    }
  }

  // The container fails, and is started again in its pod.
  void restart_in_place(int64_t rank, const std::string& reason) {
    world_.change_pods(rank, [&](Pod& pod) {
      Container& container = pod.containers[0];
      container.last_exit = {1, reason, "", std::exchange(container.running_since, world_.clock.now()),
                             world_.clock.now()};
    });
  }

  // "rank reason class"
  std::string verdict() {
    world_.pass(5 * kSecond);
    const Json failure = world_.view()["failure"];
    return dump(field(failure, "rank")) + " " + text(field(failure, "reason")) + " " + text(field(failure, "class"));
  }

  World world_;
  output::FailurePatterns patterns_{"- {name: ours, class: infrastructure, pattern: 'lustre.*evicted'}",
                                    "patterns.yaml"};
};

TEST_F(Diagnosis, TheFirstToFailIsNotTheFirstToBeReported) {
  fail(0, 0, 1, "");
  fail(1, 0, 1, "");
  fail(2, kSecond, 3, "ValueError");
  EXPECT_EQ(verdict(), "2 Error code");
  EXPECT_EQ(world_.view()["failure"]["lastOutput"], "ValueError");
  EXPECT_NEAR(world_.view()["gpuHoursLost"].get<double>(), 1.5, 0.001);
}

TEST_F(Diagnosis, WithinOneSecondASpecificCauseComesFirst) {
  fail(0, 0, 1, "");
  fail(1, 0, 137, "", "OOMKilled");
  EXPECT_EQ(verdict(), "1 OOMKilled code");
}

TEST_F(Diagnosis, ARankThatOnlyLostItsPeerIsNotBlamed) {
  fail(0, 200, 1, "[gloo/transport/tcp/pair.cc] Connection closed by peer");
  fail(2, 0, 1, "lustre client was evicted");
  EXPECT_EQ(verdict(), "2 Error infrastructure");
}

TEST_F(Diagnosis, APreemptionIsNotTheCodesFault) {
  fail(1, 0, 143, "", "Error", {"PreemptionByScheduler", "for a higher priority", world_.clock.now()});
  EXPECT_EQ(verdict(), "1 Preempted preemption");
}

TEST_F(Diagnosis, AnEvictionMayBeDatedAfterTheExitThatItCaused) {
  fail(1, 2 * kSecond, 137, "", "Error", {"TerminationByKubelet", "low on memory", world_.clock.now()});
  EXPECT_EQ(verdict(), "1 Evicted infrastructure");
}

TEST_F(Diagnosis, AnEvictionForAPodsOwnLimitIsNotTheNodesFault) {
  fail(1, 0, 137, "", "Error",
       {"Evicted", "Usage of EmptyDir volume \"cache\" exceeds the limit \"1Gi\".", world_.clock.now()});
  EXPECT_EQ(verdict(), "1 Evicted code");
}

TEST_F(Diagnosis, ARebootIsTheNodesFault) {
  fail(1, 0, 255, "", "Unknown");
  EXPECT_EQ(verdict(), "1 NodeRestarted infrastructure");
}

TEST_F(Diagnosis, ANodeThatIsNotReadyHoldsTheJobUpAndTakesTheBlame) {
  world_.observe(
      yaml("{kind: Node, metadata: {name: gpu-1, uid: n}, status: {conditions: [{type: Ready, status: Unknown, "
           "lastTransitionTime: '2026-01-01T00:30:00Z'}]}}"));
  EXPECT_EQ(world_.state(), "Running/NodeNotReady");
  fail(1, 0, 1, "");
  EXPECT_EQ(verdict(), "1 Error infrastructure");
  EXPECT_EQ(world_.store.failures({}).at(0).node, "gpu-1");
}

TEST_F(Diagnosis, AFailureThatAContainerGotOverIsNotBlamedLater) {
  restart_in_place(0, "Error");
  world_.pass(5 * kHour);
  fail(1, 0, 137, "", "OOMKilled");
  EXPECT_EQ(verdict(), "1 OOMKilled code");
}

TEST_F(Diagnosis, NorDoesItHideAPreemption) {
  restart_in_place(0, "Error");
  world_.pass(kMinute);
  fail(0, 0, 143, "", "Error", {"PreemptionByScheduler", "", world_.clock.now()});
  EXPECT_EQ(verdict(), "0 Preempted preemption");
}

TEST_F(Diagnosis, ACrashLoopKeepsItsFirstCause) {
  restart_in_place(1, "OOMKilled");
  for (const int64_t rank : {0, 1}) {
    world_.pass(10 * kSecond);
    restart_in_place(rank, "Error");
  }
  fail(0, 0, 1, "");
  EXPECT_EQ(verdict(), "1 OOMKilled code");
}

TEST_F(Diagnosis, ASignalOfUnknownOriginIsUnknown) {
  fail(0, 0, 137, "");
  EXPECT_EQ(verdict(), "0 Error unknown");
}

TEST(FailurePatterns, ABadOneIsNamedByLine) {
  EXPECT_THAT(refusal([] { output::FailurePatterns("- name: a\n  class: code\n  pattern: '('", "p.yaml"); }),
              HasSubstr("p.yaml:3"));
  EXPECT_THAT(refusal([] { output::FailurePatterns("- {name: a, class: luck, pattern: x}", "p.yaml"); }),
              HasSubstr("allowed: infrastructure"));
}

}  // namespace
}  // namespace trainledger::test
