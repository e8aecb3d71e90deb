#include "services/kubernetes/kept_output.h"
#include <fmt/core.h>
#include <gmock/gmock.h>
#include "services/kubernetes/pod_log.h"
#include "storage/sqlite/memory_store.h"

namespace trainledger::kubernetes {
namespace {

using testing::EndsWith;
using testing::HasSubstr;
using testing::StartsWith;

TEST(LogCutter, NeitherRepeatsNorMissesAByteWhereverItIsResumed) {
  const std::string log =
      "2026-01-01T00:00:00.100000000Z one\n2026-01-01T00:00:00.100000000Z \rbar 1\rbar 2\rbar 3\n"
      "2026-01-01T00:00:00.200000000Z \n2026-01-01T00:00:00.300000000Z last";
  for (size_t cut = 0; cut <= log.size(); ++cut) {
    LogCutter first({});
    for (const char c : log.substr(0, cut)) first.receive({&c, 1});
    const LogPage before = first.take_page();
    LogCutter second({.cursor = before.cursor});
    second.receive(log);
    EXPECT_EQ(before.text() + second.take_page(/*finished=*/true).text(), "one\n\rbar 1\rbar 2\rbar 3\n\nlast") << cut;
  }
}

TEST(LogCutter, TakesANewFileThatBeginsWithinTheCursorsSecond) {
  LogCutter cutter({.cursor = "2026-01-01T00:00:00.100000000Z 1"});
  cutter.receive("2026-01-01T00:00:00.200000000Z new\n2026-01-01T00:00:00.300000000Z file\n");
  EXPECT_EQ(cutter.take_page().text(), "new\nfile\n");
}

class KeptOutput : public testing::Test {
 protected:
  void print(const std::string& job, const std::string& pod, int from, int to) {
    storage::Commit commit;
    if (jobs_.insert(job).second)
      commit.events.push_back(
          {.position = store_.head().position + 1, .stream = job, .type = "pods.listed", .body = "{}"});
    for (int i = from; i < to; ++i)
      commit.output.push_back({job, pod, "node", stored_form({{i, fmt::format("line {}\n", i)}}), "", false, budget_});
    store_.append(commit);
  }

  std::string read(const std::string& uid, const std::string& pod, std::optional<size_t> tail = {}) const {
    const reduce::Job job{.uid = uid};
    const reduce::PodRecord record{.pod = {.uid = pod}};
    std::string text;
    for (std::optional chunk = engine::OutputChunk{.more = true}; chunk && chunk->more;) {
      chunk = read_kept_output(store_, {job, record, "node", chunk->cursor, tail});
      text += chunk ? LogPage{chunk->lines}.text() : "";
    }
    return text;
  }

  storage::MemoryStore store_;
  storage::OutputBudget budget_{.job = 8000, .store = 20'000};
  std::set<std::string> jobs_;
};

TEST_F(KeptOutput, AJobOverItsBudgetKeepsTheHeadAndTailOfItsLargestContainer) {
  print("job", "quiet", 0, 3);
  print("job", "loud", 0, 3000);
  const std::string loud = read("job", "loud");
  EXPECT_THAT(loud,
              AllOf(StartsWith("line 0\nline 1\n"), HasSubstr("\n[trainledger: "), EndsWith("line 2998\nline 2999\n")));
  EXPECT_EQ(loud.find("[trainledger"), loud.rfind("[trainledger"));
  EXPECT_LT(loud.size(), budget_.job);
  EXPECT_EQ(read("job", "loud", 2), "line 2998\nline 2999\n");
  EXPECT_EQ(read("job", "quiet"), "line 0\nline 1\nline 2\n");
}

TEST_F(KeptOutput, TheOldestJobsMakeRoomInTheStore) {
  for (int job = 0; job < 12; ++job) print(std::to_string(job), "pod", 0, 500);
  size_t kept = 0;
  for (const std::string& job : jobs_) kept += read(job, "pod").size();
  EXPECT_LT(kept, budget_.store);
  EXPECT_EQ(read("0", "pod"), "");
  EXPECT_THAT(read("9", "pod"), EndsWith("line 499\n"));
  EXPECT_THAT(read("11", "pod"), testing::Not(HasSubstr("[trainledger")));
}

TEST(StoredForm, IsMaskedText) {
  EXPECT_EQ(stored_form({{1, std::string("HF_TOKEN=abc \0\xff\n", 16)}, {2, "bar\r"}}),
            "1 HF_TOKEN=*** \xEF\xBF\xBD\n2 bar\r\n");
}

}  // namespace
}  // namespace trainledger::kubernetes
