#include <gmock/gmock.h>

#include "tests/support/world.h"

namespace trainledger::test {
namespace {

Json at_version(Json object, int version) {
  object["metadata"]["resourceVersion"] = std::to_string(version);
  return object;
}

Json job_set(const std::string& ns = "default") {
  return yaml("{kind: JobSet, metadata: {name: train, namespace: " + ns +
              ", uid: set-1, ownerReferences: [{uid: job-1}]}, spec: {}}");
}

Observation pod(PodPhase phase) {
  return observation_of(
      Pod{.uid = "pod-1", .name = "train-node-0-0-abcde", .job_set = "set-1", .phase = phase, .created_at = kStart},
      std::string("default"));
}

TEST(Router, DropsRepeatsAndStaleVersionsUnlessTheClusterWasRestored) {
  World world(/*manage=*/false);
  world.observe(at_version(train_job("suspend: true"), 5));
  const Position head = world.store.head().position;
  world.observe(at_version(train_job("suspend: true"), 6));
  world.observe(at_version(train_job(), 4));
  EXPECT_EQ(world.store.head().position, head);
  Observation restored = observation_of(at_version(train_job(), 4)).value();
  restored.rewound = true;
  world.submit(restored);
  EXPECT_FALSE(world.job().suspended());
}

TEST(Router, ALateAnswerDoesNotReviveAJobThatAListLacked) {
  World world(/*manage=*/false);
  world.submit(engine::Listed{.kind = names::kTrainJob, .version = 9});
  world.observe(at_version(train_job(), 5));
  EXPECT_TRUE(world.store.jobs({}).empty());
  world.observe(at_version(train_job(), 10));
  EXPECT_EQ(world.store.jobs({}).size(), 1);
}

TEST(Router, ADeletedJobIsNotRevived) {
  World world(/*manage=*/false);
  world.observe(at_version(train_job(), 5), /*deleted=*/true);
  world.restart();
  world.observe(at_version(train_job(), 9));
  EXPECT_EQ(world.state(), "Failed/Deleted");
  EXPECT_EQ(world.engine->jobs_in_memory(), 0);
}

TEST(Router, AChildWaitsForItsOwnerButNotForEver) {
  for (const Millis delay : {kMinute, 3 * kMinute}) {
    World world(/*manage=*/false);
    world.submit(pod(PodPhase::kPending));
    world.submit(pod(PodPhase::kRunning));
    world.pass(delay);
    world.observe(job_set());
    world.observe(train_job());
    ASSERT_EQ(world.view()["pods"].size(), delay == kMinute ? 1 : 0);
    if (delay == kMinute) {
      EXPECT_EQ(world.view()["pods"][0]["phase"], "Running");
    }
  }
}

TEST(Router, AnOwnerInAnotherNamespaceDoesNotCount) {
  World world(/*manage=*/false);
  world.observe(train_job());
  world.observe(job_set("other"));
  EXPECT_FALSE(world.job().has_job_set());
}

TEST(Router, AListInfersDeletesOnlyOfWhatItCouldHaveHeld) {
  World world(/*manage=*/false);
  world.observe(at_version(train_job(), 5));
  world.submit(engine::Listed{.kind = names::kTrainJob, .ns = "other"});
  world.submit(engine::Listed{.kind = names::kTrainJob, .version = 4});
  EXPECT_EQ(world.view()["deleted"], false);
  world.submit(engine::Listed{.kind = names::kTrainJob, .version = 6});
  EXPECT_EQ(world.view()["deleted"], true);
}

TEST(Router, ANewHolderOfANameEndsTheOldOne) {
  World world(/*manage=*/false);
  world.observe(train_job());
  world.observe(train_job("{}", "job-2"));
  EXPECT_EQ(world.state("job-1"), "Failed/Deleted");
  EXPECT_EQ(world.state("job-2"), "Pending/WaitingForJobSet");
  EXPECT_THAT(world.effects, testing::IsEmpty());
}

TEST(Router, AnEarlierJobSetOfTheSameSecondThatIsSeenLateDoesNotReplaceThePresentOne) {
  World world(/*manage=*/false);
  const Json job = train_job();
  world.observe(job);
  const auto job_set_at = [&](const char* uid, int version) {
    const Json metadata = {{"name", "train"},
                           {"namespace", "default"},
                           {"uid", uid},
                           {"creationTimestamp", format_time(kStart)},
                           {"ownerReferences", Json::array({owner_reference(job)})}};
    return at_version({{"kind", names::kJobSet}, {"metadata", metadata}}, version);
  };
  world.observe(job_set_at("later", 7));
  world.observe(job_set_at("earlier", 5));
  world.observe(job_set_at("earlier", 6), /*deleted=*/true);
  EXPECT_TRUE(world.job().has_job_set());
  EXPECT_EQ(world.job().job_set.uid(), "later");
}

}  // namespace
}  // namespace trainledger::test
