#include <gmock/gmock.h>

#include "services/engine/loop.h"
#include "services/maintenance/verify.h"
#include "tests/support/world.h"

// What the engine does to stay small and quick must not show in its results.
namespace trainledger::test {
namespace {

using testing::IsEmpty;

TEST(Shelf, AJobOnItHearsOfGapsAndOfItsRuntime) {
  World world(/*manage=*/false);
  world.limits.jobs_before_eviction = 0;
  world.restart();
  world.observe(train_job("runtimeRef: {name: late}"));
  ASSERT_EQ(world.engine->jobs_in_memory(), 0);
  EXPECT_TRUE(world.engine->is_live("job-1"));

  world.clock.advance(kHour);
  // Both before a commit, so the second meets a job whose gap is not in the store yet.
  world.engine->submit(engine::Gap{kStart + kMinute, kStart + 2 * kMinute});
  EXPECT_EQ(world.engine->jobs_in_memory(), 0);
  world.submit(engine::Gap{kStart + 3 * kMinute, kStart + 4 * kMinute});
  EXPECT_EQ(world.job().gaps.size(), 2);

  Json late = runtime("jax-distributed");
  late["metadata"]["name"] = "late";
  world.observe(late);
  EXPECT_EQ(world.job().pin->runtime->metadata.name, "late");
  EXPECT_EQ(world.engine->jobs_in_memory(), 0);
  EXPECT_THAT(maintenance::verify(world.store).problems, IsEmpty());
}

TEST(LargeJob, ItsRowFollowsItsPodsAfterAPauseOrARestart) {
  World world;
  world.observe(train_job("trainer: {numNodes: 3}"));
  world.limits.large_job_pods = 3;
  world.restart();
  world.start_pods(0);
  ASSERT_LT(world.view()["position"], world.job().position);
  EXPECT_THAT(maintenance::verify(world.store, world.limits.large_job_pods).problems, IsEmpty());
  EXPECT_THAT(maintenance::verify(world.store).problems, testing::Not(IsEmpty()));
  world.pass(world.engine->next_due() - world.clock.now());
  EXPECT_EQ(world.view()["message"], "1 of 3 pods have started");

  world.start_pods(1);
  ASSERT_EQ(world.view()["message"], "1 of 3 pods have started");
  world.restart();
  EXPECT_EQ(world.view()["message"], "2 of 3 pods have started");
}

TEST(Loop, AnswersEveryPostedTaskOnceAlsoWhenItStops) {
  storage::MemoryStore store;
  const engine::SystemClock clock;
  engine::Engine engine(store, clock, nullptr, {.origin = "test"});
  engine::Loop loop(engine, nullptr);
  std::vector<std::string> answers;
  const auto note = [&](Position, const std::exception_ptr& failure) {
    answers.push_back(failure ? refusal([&] { std::rethrow_exception(failure); }) : store.cursors()["mark"]);
  };
  loop.post([](engine::Engine&) { throw Error(Code::kNotFound, "refused"); }, note);
  loop.post([](engine::Engine& inner) { inner.submit(engine::Cursor{"mark", "durable"}); }, note,
            engine::Loop::Urgency::kPatient);
  loop.stop();
  loop.post([](engine::Engine&) {}, note);
  EXPECT_THAT(answers, testing::ElementsAre("refused", "durable", "the service is stopping"));
}

class PacedReports : public testing::Test {
 protected:
  PacedReports() {
    world_.limits.report_pause = engine::kReportPause;
    world_.restart();
    world_.observe(train_job());
    world_.start_pods();
    for (const int percentage : {5, 10, 20, 30}) report(percentage);
  }

  void report(int percentage) {
    const Json status = {{"progressPercentage", percentage}, {"lastUpdatedTime", format_time(world_.clock.now())}};
    world_.submit(engine::Report{"job-1", ProgressReported{text_of(status)}});
  }
  Json shown() const { return world_.view()["progress"]["percentage"]; }

  World world_;
};

TEST_F(PacedReports, AreDurableAtOnceAndReachTheRowAfterThePause) {
  EXPECT_EQ(world_.job().progress.latest.percentage, 30);
  EXPECT_EQ(shown(), 10);
  EXPECT_TRUE(maintenance::verify(world_.store).problems.empty());
  world_.pass(engine::kReportPause);
  EXPECT_EQ(shown(), 30);
  EXPECT_FALSE(world_.engine->lags_behind_reports());
}

TEST_F(PacedReports, ReachTheRowWhenAReaderAsks) {
  ASSERT_TRUE(world_.engine->lags_behind_reports());
  world_.engine->catch_up_with_reports();
  world_.engine->commit();
  EXPECT_EQ(shown(), 30);
}

TEST_F(PacedReports, ReachTheRowAfterACrash) {
  world_.restart();
  EXPECT_EQ(shown(), 30);
}

TEST_F(PacedReports, ReachTheRowWithAnyOtherChange) {
  world_.end_pods(0, 0);
  EXPECT_EQ(shown(), 30);
}

}  // namespace
}  // namespace trainledger::test
