#include "services/reduce/progress.h"

#include <fmt/core.h>
#include <gmock/gmock.h>

#include "services/model/report_id.h"
#include "services/model/strings.h"
#include "services/output/patterns.h"
#include "services/output/reader.h"

namespace trainledger::test {
namespace {

Sample sample_from_line(const std::string& line) { return output::OutputReader().read(line).at(0); }

// The job's percentage after each line; -1 while it has none.
std::vector<int64_t> percentages(std::string_view lines) {
  reduce::Progress progress;
  std::vector<int64_t> shown;
  for (const Sample& sample : output::OutputReader().read(lines)) {
    progress.add(sample, {std::to_string(sample.rank.value_or(0)), 1});
    shown.push_back(progress.latest.percentage.value_or(-1));
  }
  return shown;
}

TEST(Progress, FollowsTheTrainingsOwnCount) {
  const std::map<std::string, std::vector<int64_t>> cases = {
      {"[rank0]: step=37/100\n[rank1]: step=20/100\n[rank1]: step=38/100", {37, 37, 38}},
      {"[rank0]: step=100/100\n[rank1]: step=20/100", {100, 100}},
      {"step=37/100\nstep=1/5\nstep=5/5\nstep=38/100", {37, 37, 37, 38}},
      {"step=100/100\nstep=1/5", {100, 100}},
      {"step=37/100\neval step=50/500\nstep=100/500 val_loss=1\nstep=38/100", {37, 37, 37, 38}},
      {"step=37/100\nstep=500/500\nstep=38/100\nstep=5/500", {37, 100, 38, 38}},
      {"step=2/2\nstep=1/100\nstep=1/2\nstep=2/2\nstep=2/100", {100, 1, 1, 1, 2}},
      {"step=500/1000\nstep=600/800", {50, 75}},
      {"epoch=3/10\nstep=1/5\nepoch=4/10", {30, 30, 40}},
      {"epoch=4/10 step=370/1000\nepoch=4/10 step=390/1000", {37, 39}},
      {"epoch=1/10 step=90/100\nepoch=2/10 step=5/100\nepoch=2/10 step=95/100", {10, 20, 20}},
      {"step=370\nstep=1/5", {-1, -1}},
  };
  for (const auto& [output, expected] : cases) EXPECT_EQ(percentages(output), expected) << output;
}

TEST(Progress, ANewAttemptMayGoBackToItsCheckpoint) {
  reduce::Progress progress;
  progress.add(sample_from_line("step=80/100"), {"0", 1});
  progress.add(sample_from_line("step=61/100"), {"0", 2});
  progress.add(sample_from_line("step=81/100"), {"1", 1});
  EXPECT_EQ(progress.latest.percentage, 61);
}

TEST(Progress, KeepsTheLossAndTheNewestNamesPastItsLimit) {
  reduce::Progress progress;
  std::string crowded;
  for (int i = 0; i < 300; ++i) crowded += fmt::format("a{}=1 ", i);
  progress.add(sample_from_line(crowded + "loss=0.5"), {"0", 1});
  for (int i = 0; i < 300; ++i) progress.add({.metrics = {{fmt::format("b{}", i), "1"}}}, {"0", 1});
  EXPECT_EQ(progress.latest.metrics.size(), kMaxMetrics);
  EXPECT_TRUE(progress.latest.metrics.contains("loss") && progress.latest.metrics.contains("b299"));
}

TEST(SeenReports, KnowsEachNumberInAnyOrder) {
  SeenReports seen;
  for (const int64_t number : {1, 4, 2, 6, 3}) seen.add({"a", number});
  for (int64_t number = 1; number <= 7; ++number) EXPECT_EQ(seen.has({"a", number}), number != 5 && number != 7);
  EXPECT_EQ(seen.senders.at("a").runs.size(), 2U);
  EXPECT_FALSE(seen.has({"b", 1}));
}

TEST(FailingRank, IsNotOneThatOnlyLostItsPeerWhateverTorchrunSays) {
  const OutputSaved saved =
      output::FailurePatterns().saved_output("pod", "node", R"([rank0]: Traceback (most recent call last):
[rank0]: RuntimeError: gloo/transport/tcp/pair.cc: Connection closed by peer
[rank1]: Traceback (most recent call last):
[rank1]: KeyError: 'label'
Failures:
  rank      : 1 (local_rank: 1)
  exitcode  : 1 (pid: 8)
Root Cause (first observed failure):
  rank      : 0 (local_rank: 0)
  exitcode  : 1 (pid: 7)
)");
  EXPECT_EQ(saved.rank, 1);
  EXPECT_FALSE(saved.match);
  EXPECT_EQ(saved.text, "[rank1]: Traceback (most recent call last):\n[rank1]: KeyError: 'label'\n");
}

}  // namespace
}  // namespace trainledger::test
