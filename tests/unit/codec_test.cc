#include <gmock/gmock.h>

#include "services/codec/codec.h"
#include "services/codec/events.h"
#include "services/projections/jobs.h"
#include "tests/support/world.h"

namespace trainledger::test {
namespace {

LogRecord stored(const char* type, const char* body) { return {1, kStart, "stream", type, 1, "", body}; }

TEST(Codec, WritesWhatATreeWouldAndReadsItBack) {
  World world;
  world.observe(train_job("{trainer: {command: [\"say \\\"é\\\"\\t\"]}}"));
  world.start_pods();
  world.end_pods(1, 0, "Say \"é\"\t");
  for (const LogRecord& record : world.store.events(0, SIZE_MAX)) {
    EXPECT_EQ(record.body, dump(Json::parse(record.body)));
    EXPECT_EQ(codec::encode_event(codec::decode_event(record)), record);
    EXPECT_EQ(codec::export_line(record), dump(Json::parse(codec::export_line(record))));
  }
  const storage::JobRow row = world.store.jobs({}).at(0);
  EXPECT_EQ(row.view, dump(Json::parse(row.view)));
  EXPECT_EQ(codec::encode(projections::job_in(row)), row.view);
}

TEST(Codec, ATrialsChangeHoldsOnlyWhatChangedAndNullForWhatWent) {
  const Trial before{.number = 3, .name = "t", .state = TrialState::kPending, .stuck = true, .marks = {{1, 0.5}}};
  Trial after = before;
  after.state = TrialState::kRunning;
  after.stuck = false;
  after.marks.push_back({2, 0.0});
  const LogRecord record = codec::encode_event({.body = TrialChanged{TrialChange::between(before, after)}});
  EXPECT_EQ(record.body, R"({"name":"t","newMarks":[{"at":2,"value":0.0}],"state":"Running","stuck":null})");
  Trial changed = before;
  const Event read = codec::decode_event(record);
  body_as<TrialChange>(read.body)->apply_to(changed);
  EXPECT_EQ(changed, after);
}

TEST(Codec, ReadsWhatEarlierReleasesLetThrough) {
  const Event event =
      codec::decode_event(stored(ObjectObserved::kType, R"({"kind":"Pod","object":{"index":3.0,"phase":"Odd"}})"));
  ASSERT_NE(pod_in(event), nullptr);
  EXPECT_EQ(pod_in(event)->index, 3);
  EXPECT_EQ(pod_in(event)->phase, PodPhase::kUnknown);
}

TEST(Codec, ASnapshotThatDoesNotFitIsPassedOver) {
  World world;
  world.observe(train_job());
  const reduce::Job whole = world.job();
  world.store.append(
      {.history = {.snapshots = {{"job-1", whole.position, 0, reduce::kReducerVersion, 0, R"({"pods":[]})"}}}});
  EXPECT_EQ(world.job(), whole);
}

TEST(Codec, ABodyThatDoesNotFitNamesItsField) {
  const Event event = codec::decode_event(stored(TimerFired::kType, R"({"at":"noon"})"));
  ASSERT_NE(body_as<Unreadable>(event.body), nullptr);
  EXPECT_EQ(body_as<Unreadable>(event.body)->why, "at must be a whole number");
  EXPECT_EQ(refusal([] { codec::decode_event(stored(LogPruned::kType, R"({"holes":[[1]]})")); }),
            "holes must be a pair");
  EXPECT_THAT(refusal([] { codec::decode_event(stored("job.teleported", "{}")); }),
              testing::HasSubstr("newer release"));
}

}  // namespace
}  // namespace trainledger::test
