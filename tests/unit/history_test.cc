// What is read from snapshots and the levels of curves is what a fold of all events gives.

#include <gmock/gmock.h>

#include <random>

#include "services/engine/history.h"
#include "services/engine/series.h"
#include "services/maintenance/rebuild.h"
#include "services/maintenance/verify.h"
#include "services/projections/marks.h"
#include "tests/support/world.h"

namespace trainledger::test {
namespace {

class LongHistory : public testing::Test {
 protected:
  LongHistory() {
    world_.observe(train_job());
    world_.start_pods();
  }

  // Noise, with a few values that a chart must not lose.
  void print(int64_t count) {
    SamplesRecorded recorded{.pod = first_pod(), .container = "node", .cursor = std::to_string(losses_.size())};
    for (; count > 0; --count) {
      const int64_t step = std::ssize(losses_);
      losses_.push_back(landmarks_.contains(step) ? landmarks_.at(step) : std::to_string(random_() % 1000));
      recorded.samples.push_back({.step = step, .metrics = {{"loss", losses_.back()}}});
    }
    world_.submit(engine::Report{"job-1", std::move(recorded)});
    counts_[world_.engine->job("job-1")->position] = std::ssize(losses_);
  }

  void print_unevenly(int64_t total) {
    while (std::ssize(losses_) < total) print(1 + static_cast<int64_t>(random_() % 700));
  }

  std::map<int64_t, std::string> curve(int64_t most, Position until = storage::kEnd) const {
    std::map<int64_t, std::string> values;
    auto series = engine::JobCurves(world_.store, "job-1", "loss", until).next(most).value();
    EXPECT_EQ(series.total(), std::prev(counts_.upper_bound(until))->second);
    while (const auto points = series.next()) {
      for (const auto& point : *points) {
        EXPECT_TRUE(values.empty() || point.step > values.rbegin()->first);
        EXPECT_EQ(point.value, losses_.at(point.step.value()));
        values[*point.step] = point.value;
      }
    }
    return values;
  }

  auto timeline(bool uses_snapshot, Position until = storage::kEnd) const {
    return engine::history_of<storage::TimelineRow, reduce::Job>(world_.store, "job-1", until, uses_snapshot);
  }

  std::string first_pod() { return world_.engine->job("job-1")->pods.begin()->first; }

  const std::map<int64_t, std::string> landmarks_ = {{4095, "5000"}, {9000, "nan"}, {16'384, "-5000"}};
  World world_;
  std::mt19937 random_{3};  // NOLINT(bugprone-random-generator-seed): the test must repeat.
  std::vector<std::string> losses_;
  std::map<Position, int64_t> counts_;  // Of the losses, by position.
};

TEST_F(LongHistory, ACurveIsWholeAtEveryPositionAndKeepsItsLandmarksWhenThinned) {
  print_unevenly(30'000);
  ASSERT_GT(world_.store.snapshot_positions("job-1").size(), 10U);
  int turn = 0;
  for (const auto& [position, count] : counts_) {
    if (++turn % 9 == 0) {
      EXPECT_EQ(std::ssize(curve(0, position)), count);
    }
    for (const int64_t most : {4, 50, 500}) {
      const auto thinned = curve(most, position);
      EXPECT_LE(std::ssize(thinned), most);
      EXPECT_GE(std::ssize(thinned), std::min(count, most / 2));
      EXPECT_TRUE(thinned.contains(0) && thinned.contains(count - 1));
      for (const auto& [step, value] : landmarks_) EXPECT_TRUE(step >= count || most == 4 || thinned.contains(step));
    }
  }
  EXPECT_THAT(maintenance::verify(world_.store).problems, testing::IsEmpty());
}

TEST_F(LongHistory, AThinnedCurveIsReadWithoutItsSamples) {
  print_unevenly(30'000);
  const auto chart = curve(100);
  storage::Commit commit{.cleared = {{"job-1", 0}}};
  storage::HistoryRows::for_each_table([&]<class Row>(std::vector<Row> storage::HistoryRows::* table) {
    storage::scan_history<Row>(world_.store, "job-1", storage::kEnd,
                               [&](Row row) { (commit.history.*table).push_back(std::move(row)); });
  });
  std::erase_if(commit.history.curves, [](const storage::CurveRow& row) { return row.level == 0; });
  world_.store.append(commit);
  EXPECT_EQ(curve(100), chart);
  EXPECT_THAT(maintenance::verify(world_.store).problems, testing::ElementsAre(testing::HasSubstr("stored curves")));
}

TEST_F(LongHistory, TheTimelineAndThePastAreThoseOfAWholeFold) {
  for (int i = 0; i < 4; ++i) {
    print(3000);
    world_.set_suspended(true);
    world_.pass(kMinute);
    world_.set_suspended(false);
    world_.start_pods();
  }
  reduce::Job job;
  storage::scan(world_.store, "job-1", 0, [&](const Event& event) {
    reduce::reduce(job, event);
    if (event.position % 5 != 0) return true;
    EXPECT_EQ(engine::load_job(world_.store, "job-1", {.position = event.position}), job);
    EXPECT_EQ(timeline(true, event.position), timeline(false, event.position));
    return true;
  });
}

TEST_F(LongHistory, ARebuildAndALostSnapshotChangeNoCurve) {
  print_unevenly(10'000);
  const auto whole = curve(0);
  const auto told = timeline(true);
  world_.store.append({.cursors = {{projections::kTablesCursor, "0"}}});
  maintenance::rebuild_stale_tables(world_.store, {});
  EXPECT_EQ(curve(0), whole);

  world_.store.append({.erased_snapshots = {{"job-1", world_.store.snapshot_positions("job-1").back()}}});
  EXPECT_EQ(curve(0), whole);
  print_unevenly(13'000);
  EXPECT_EQ(curve(0).size(), losses_.size());
  EXPECT_EQ(timeline(true), told);
  EXPECT_THAT(maintenance::verify(world_.store).problems, testing::IsEmpty());
}

TEST_F(LongHistory, ErasedOutputIsInNoSnapshot) {
  world_.submit(engine::Report{"job-1", OutputSaved{{first_pod(), "node", "private words"}}});
  print_unevenly(5000);
  const auto holders = [&] {
    int count = 0;
    storage::scan_history<storage::Snapshot>(world_.store, "job-1", storage::kEnd, [&](const storage::Snapshot& row) {
      count += contains(row.state, "private words") ? 1 : 0;
    });
    return count;
  };
  ASSERT_GT(holders(), 1);
  // With a snapshot that is taken in the same commit, and from before the erasure.
  world_.engine->submit(engine::Report{
      "job-1", SamplesRecorded{.pod = first_pod(), .samples = std::vector<Sample>(3000, {.metrics = {{"x", "1"}}})}});
  world_.submit(engine::Report{"job-1", OutputErased{}});
  EXPECT_EQ(holders(), 0);
  EXPECT_EQ(curve(0).size(), losses_.size());
  EXPECT_THAT(maintenance::verify(world_.store).problems, testing::IsEmpty());
}

}  // namespace
}  // namespace trainledger::test
