#include <gmock/gmock.h>
#include <rapidcheck.h>

#include <sstream>

#include "services/codec/codec.h"
#include "services/engine/history.h"
#include "services/maintenance/import.h"
#include "services/maintenance/replay.h"
#include "services/maintenance/verify.h"
#include "services/projections/snapshots.h"
#include "services/reduce/summary.h"
#include "tests/support/world.h"

namespace trainledger::test {
namespace {

using testing::Contains;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

constexpr const char* kCreate = "create JobSet/train";

engine::Report report(int percentage, Millis time) {
  return {"job-1",
          ProgressReported{text_of({{"progressPercentage", percentage}, {"lastUpdatedTime", format_time(time)}})}};
}

TEST(Engine, AFinishedJobNeverRunsAgainAfterItsJobSetExpires) {
  World world;
  world.observe(runtime("jax-distributed", "ttlSecondsAfterFinished: 2"));
  world.observe(train_job());
  world.start_pods();
  world.end_pods(0);
  world.pass(3 * kSecond);
  ASSERT_TRUE(world.job().job_set_gone);
  world.restart();
  world.pass(kHour);
  EXPECT_EQ(world.state(), "Succeeded/AllJobsCompleted");
  EXPECT_THAT(world.effects, Contains(kCreate).Times(1));
  EXPECT_EQ(world.engine->jobs_in_memory(), 0);
}

TEST(Engine, AJobSetThatWouldExpireStartsOnlyOnceItIsLogged) {
  World world;
  world.observe(runtime("jax-distributed", "ttlSecondsAfterFinished: 2"));
  world.observe(train_job());
  const auto events = world.store.stream_events("job-1", 0, SIZE_MAX);
  const auto first = std::ranges::find(
      events, names::kJobSet, [](const LogRecord& event) -> std::string { return kind_of(Json::parse(event.body)); });
  ASSERT_NE(first, events.end());
  EXPECT_EQ(field(Json::parse(first->body), "object", "spec", "suspend"), true);
  world.start_pods();
  EXPECT_EQ(world.state(), "Running/Running");
  EXPECT_EQ(world.view()["attempts"].size(), 1);
}

TEST(Engine, AJobThatCannotBeDecidedIsParkedAndHoldsUpNoOther) {
  World world;
  world.executes = false;
  world.observe(train_job());
  Pin pin = world.job().pin.value();
  pin.objects = {Manifest(R"("not an object")")};
  world.executes = true;
  world.engine->submit(engine::Report{"job-1", JobPinned{pin}});
  world.observe(train_job("{}", "job-2", "other"));
  EXPECT_EQ(world.view()["reason"], "Parked");
  EXPECT_TRUE(world.job("job-2").has_job_set());
  world.restart();
  EXPECT_EQ(world.view()["reason"], "Parked");
}

TEST(Engine, JobsAreMadeAnewWhenASuspensionTakesTheirNodeSelectorAway) {
  const auto placed = [](const std::string& selector, bool suspended) {
    Json job = train_job(
        "runtimePatches: [{manager: example.com/queue, trainingRuntimeSpec: {template: {spec: {replicatedJobs: [{name: "
        "node, "
        "template: {spec: {template: {spec: {nodeSelector: " +
        selector + "}}}}}]}}}}]");
    job["spec"]["suspend"] = suspended;
    return job;
  };
  const auto renewals_when = [&](const std::string& selector) {
    World world;
    world.observe(placed("{pool: spot}", false));
    world.observe(placed("{pool: spot}", true));
    world.observe(placed(selector, true));
    world.observe(placed(selector, false));
    EXPECT_FALSE(world.job().job_set.suspended());
    return std::ranges::count(world.effects, "delete ChildJobs/train");
  };
  EXPECT_EQ(renewals_when("{zone: b}"), 1);
  EXPECT_EQ(renewals_when("{pool: reserved, zone: b}"), 0);
}

TEST(Engine, AResumedJobRunsAsFirstRenderedAndHasNoConditions) {
  World world;
  world.observe(runtime("jax-distributed", "failurePolicy: {maxRestarts: 1}"));
  world.observe(train_job("suspend: true"));
  EXPECT_EQ(world.state(), "Suspended/Suspended");
  const Json edited = runtime("jax-distributed", "failurePolicy: {maxRestarts: 9}");
  world.observe(edited);
  world.observe(edited, /*deleted=*/true);
  world.set_suspended(false);
  EXPECT_TRUE(condition(tree_of(world.job().object), "Suspended", "False").is_object());
  world.start_pods();
  EXPECT_EQ(world.state(), "Running/Running");
  EXPECT_EQ(field(tree_of(world.job().object), "status", "conditions"), nullptr);
  EXPECT_EQ(tree_of(world.job().job_set)["spec"]["failurePolicy"]["maxRestarts"], 1);
}

TEST(Engine, TheDeadlineCountsFromTheResumeAndSurvivesARestart) {
  World world;
  world.observe(train_job("{suspend: true, activeDeadlineSeconds: 5}"));
  world.pass(10 * kSecond);
  world.set_suspended(false);
  world.start_pods();
  world.pass(4999);
  world.restart();
  EXPECT_EQ(world.state(), "Running/Running");
  world.pass(1);
  EXPECT_EQ(world.state(), "Failed/DeadlineExceeded");
  EXPECT_TRUE(world.job().job_set_gone);
}

TEST(Engine, OneUpdateMayPatchAndResume) {
  World world;
  world.observe(train_job("suspend: true"));
  world.observe(
      train_job("runtimePatches: [{manager: example.com/a, trainingRuntimeSpec: {template: {spec: {replicatedJobs: "
                "[{name: node, template: {spec: {template: {spec: {nodeSelector: {pool: gpu}}}}}}]}}}}]"));
  EXPECT_THAT(world.effects, Contains("update JobSet/train").Times(1));
  EXPECT_EQ(pod_spec(replicated_jobs(tree_of(world.job().job_set))[0])["nodeSelector"]["pool"], "gpu");
  EXPECT_EQ(world.view()["pods"].size(), 2);
}

TEST(Engine, AnUnknownRuntimeFailsOnlyItsJob) {
  World world;
  Json odd = train_job("{}", "job-2", "odd");
  odd["spec"]["runtimeRef"]["kind"] = "Nonsense";
  world.observe(odd);
  world.observe(train_job());
  world.pass(kMinute);
  EXPECT_EQ(world.state("job-2"), "Failed/TrainingRuntimeNotSupported");
  EXPECT_EQ(world.state(), "Pending/Starting");
}

TEST(Engine, NothingIsActedOnBeforeItIsDurable) {
  World world;
  world.store.next_fault = FaultyStore::Fault::kLost;
  EXPECT_THAT(refusal([&] { world.observe(train_job()); }), HasSubstr("disk is full"));
  world.engine->reload();
  world.pass(kMinute);
  EXPECT_THAT(world.effects, IsEmpty());
  EXPECT_THAT(world.store.jobs({}), IsEmpty());
}

TEST(Engine, ALostEffectIsRetriedWithGrowingPauses) {
  World world;
  world.executes = false;
  world.observe(train_job());
  for (int second = 0; second < 60; ++second) world.pass(kSecond);
  EXPECT_THAT(world.effects, Contains(kCreate).Times(5));
  EXPECT_EQ(world.engine->oldest_effect(), kStart);
  world.executes = true;
  world.pass(2 * kMinute);
  EXPECT_EQ(world.state(), "Pending/Starting");
  EXPECT_EQ(world.engine->oldest_effect(), 0);
}

TEST(Engine, AJobSetThatVanishedUnseenIsNotMadeAgainButOneSeenDeletedIs) {
  World seen, unseen;
  for (World* world : {&seen, &unseen}) {
    world->observe(train_job());
    world->start_pods();
    world->pass(kSecond);
  }
  seen.observe(tree_of(seen.job().job_set), /*deleted=*/true);
  EXPECT_EQ(seen.view()["attempts"][1]["cause"], "Recreated");
  unseen.submit(engine::Listed{names::kJobSet});
  EXPECT_EQ(unseen.state(), "Failed/JobSetLost");
  EXPECT_THAT(unseen.effects, Contains(kCreate).Times(1));
}

TEST(Engine, AJobWhoseJobSetWasNeverLoggedStartsAfterAnyGap) {
  World world;
  world.observe(runtime("jax-distributed", "ttlSecondsAfterFinished: 60"));
  world.executes = false;
  world.observe(train_job());
  world.clock.advance(kHour);
  world.executes = true;
  world.submit(engine::Gap{kStart, kStart + kHour});
  EXPECT_EQ(world.state(), "Pending/Starting");
  EXPECT_TRUE(world.job().has_job_set());
}

TEST(Engine, ASuspensionThatWasNotSeenDoesNotCountTowardsTheDeadline) {
  for (const bool condition_is_stale : {true, false}) {
    World world;
    world.pass(2 * kHour);
    Json job = train_job("activeDeadlineSeconds: 3600");
    job["status"]["conditions"] = Json::array(
        {make_condition("Suspended", condition_is_stale, "", "", condition_is_stale ? kStart : world.clock.now())});
    world.observe(job);
    world.start_pods();
    world.pass(59 * kMinute);
    EXPECT_EQ(world.state(), "Running/Running");
    world.pass(kMinute);
    EXPECT_EQ(world.state(), "Failed/DeadlineExceeded");
  }
}

TEST(Engine, AClockThatWasOnceAheadEndsNoJobEarly) {
  World world;
  world.clock.set(kStart + kHour);
  world.observe(runtime("plain"));
  world.clock.set(kStart);
  world.observe(train_job("activeDeadlineSeconds: 60"));
  EXPECT_EQ(world.state(), "Pending/Starting");
  EXPECT_THAT(maintenance::verify(world.store).problems, IsEmpty());
}

TEST(Engine, AnErrorFromAWriteThatTookEffectHoldsNothingUp) {
  World world;
  world.observe(train_job());
  world.start_pods();
  for (const char* effect : {kCreate, "update JobSet/train"}) {
    world.submit(engine::Report{"job-1", EffectFailed{{effect, 504, "timed out"}}});
  }
  EXPECT_EQ(world.state(), "Running/Running");
}

TEST(Engine, APodGroupIsMadeBeforeTheJobSet) {
  World world;
  world.observe(train_job("runtimeRef: {name: torch-volcano}"));
  ASSERT_GE(world.effects.size(), 2);
  EXPECT_THAT(std::vector(world.effects.begin(), world.effects.begin() + 2),
              ElementsAre("create PodGroup/train", kCreate));
}

TEST(Engine, SilenceAfterProgressIsAStallUntilTheNextReport) {
  World world;
  world.observe(train_job());
  world.start_pods();
  world.pass(kHour);
  EXPECT_EQ(world.state(), "Running/Running");
  world.submit(report(10, world.clock.now()));
  world.pass(30 * kSecond);
  world.submit(report(20, world.clock.now()));
  EXPECT_EQ(world.view()["progress"]["estimatedRemainingSeconds"], 240);
  world.pass(kMinute);
  EXPECT_EQ(world.state(), "Running/Stalled");
  world.submit(report(21, world.clock.now()));
  EXPECT_EQ(world.state(), "Running/Running");
}

TEST(Engine, ReportsReachTheStatusCoalescedAndASnapshotEqualsTheFold) {
  World world;
  world.observe(train_job());
  world.start_pods();
  world.effects.clear();
  for (int i = 0; i < 300; ++i) {
    world.clock.advance(100);
    world.submit(report(i / 3, world.clock.now()));
  }
  world.pass(20 * kSecond);
  EXPECT_EQ(world.effects.size(), 3);
  EXPECT_EQ(tree_of(world.job().object)["status"]["trainerStatus"]["progressPercentage"], 99);
  EXPECT_LT(engine::load<reduce::Job>(world.store, "job-1").work, 100);
  EXPECT_EQ(codec::encode(reduce::summary_of(world.job())), dump(world.view()));
  EXPECT_EQ(engine::load_job(world.store, "job-1", {.time = kStart + 1000}).progress.samples, 10);
  EXPECT_THAT(maintenance::verify(world.store).problems, IsEmpty());
}

TEST(Engine, AJobThatRestartsWithoutEndStaysSmall) {
  World world;
  world.observe(runtime("jax-distributed", "failurePolicy: {maxRestarts: 100}"));
  world.observe(train_job());
  for (int i = 0; i < 25; ++i) {
    world.start_pods();
    world.pass(kSecond);
    world.end_pods(3, 1);
    world.pass(kMinute);
  }
  const Json job = world.view();
  EXPECT_EQ(job["restarts"], 25);
  EXPECT_EQ(job["attempts"].size(), 26);
  EXPECT_EQ(job["attempts"][0]["failure"]["exitCode"], 3);
  EXPECT_EQ(job["pods"].size(), 40);
}

LogRecord stored_after(const storage::Head& head, LogRecord record) {
  record.position = head.position + 1;
  record.time = head.time;
  return record;
}

TEST(Engine, AnUnreadableEventParksOnlyItsJob) {
  World world;
  world.observe(train_job());
  const LogRecord stored{
      .stream = "job-1", .type = ObjectObserved::kType, .body = R"({"kind":"Pod","object":{"index":"zero"}})"};
  world.store.append({.events = {stored_after(world.store.head(), stored)}});
  world.restart();
  world.observe(train_job("{}", "job-2", "other"));
  EXPECT_EQ(world.state(), "Pending/Parked");
  EXPECT_EQ(world.state("job-2"), "Pending/Starting");
}

TEST(Verify, FindsAStoredStateThatIsNotTheLogs) {
  World world;
  world.observe(train_job());
  storage::JobRow row = world.store.jobs({}).at(0);
  row.phase = Phase::kSucceeded;
  world.store.append({.jobs = {row}, .history = {.snapshots = {projections::snapshot_of(world.job())}}});
  EXPECT_THAT(maintenance::verify(world.store).problems,
              ElementsAre(HasSubstr("stored timeline"), HasSubstr("stored state")));
}

void take_step(World& world, int step) {
  switch (step) {
    case 0:
      return world.start_pods();
    case 1:
      return world.start_pods(0);
    case 2:
      return world.end_pods(0, 0);
    case 3:
      return world.end_pods(1, 1);
    case 4:
      return world.set_suspended(!world.job().suspended());
    case 5:
      return world.submit(report(50, world.clock.now()));
    case 6:
      return world.pass(700);
    case 7:
      return world.pass(40 * kSecond);
    case 8:
      return world.restart();
    default:
      world.store.next_fault = step == 9 ? FaultyStore::Fault::kLost : FaultyStore::Fault::kUnacknowledged;
  }
}

TEST(Engine, WhateverHappensItConvergesAndReplayEqualsLiveState) {
  EXPECT_TRUE(rc::check([] {
    World world;
    world.observe(runtime("jax-distributed", "failurePolicy: {maxRestarts: 2}"));
    world.observe(train_job());
    for (const int step :
         *rc::gen::scale(0.4, rc::gen::container<std::vector<int>>(rc::gen::resize(100, rc::gen::inRange(0, 11))))) {
      if (!refusal([&] { take_step(world, step); }).empty()) world.restart();
    }
    world.store.next_fault = FaultyStore::Fault::kNone;
    world.set_suspended(false);
    world.pass(kMinute);
    world.start_pods();
    world.end_pods(0);
    world.pass(kMinute);
    RC_ASSERT(world.job().outcome.has_value());
    RC_ASSERT(std::ranges::count(world.effects, kCreate) == 1);

    const Position head = world.store.head().position;
    world.restart();
    world.pass(kHour);
    RC_ASSERT(world.store.head().position == head);
    RC_ASSERT(maintenance::verify(world.store).problems.empty());
    reduce::Job restored;
    projections::restore(projections::snapshot_of(world.job()).state, restored);
    RC_ASSERT(restored == world.job());
    std::istringstream log(world.exported());
    RC_ASSERT(maintenance::replay(log, "log") == R"({"jobs":[)" + dump(world.view()) + R"(],"studies":[]})");
  }));
}

TEST(Import, RefusesABrokenLogByLine) {
  World world;
  world.observe(train_job());
  const std::string log = world.exported();
  const size_t second_line = log.find('\n') + 1;
  const auto complaint = [](const std::string& lines) {
    std::istringstream input(lines);
    storage::MemoryStore store;
    return refusal([&] { maintenance::import_log(input, "log", store); });
  };
  EXPECT_EQ(complaint("\xEF\xBB\xBF" + log + "\r\n"), "");
  EXPECT_EQ(complaint(log.substr(second_line)), "log:1: position 2 does not follow position 0");
  EXPECT_EQ(complaint(log.substr(0, second_line + 20)), "log:2: the file ends in the middle of a record");
  EXPECT_THAT(
      complaint(
          R"({"position":1,"time":"2026-01-01T00:00:00Z","stream":"s","type":"store.created","version":9,"body":{}})"),
      HasSubstr("newer release"));
}

}  // namespace
}  // namespace trainledger::test
