#include <gmock/gmock.h>

#include "storage/memory_store.h"
#include "storage/sqlite/connection.h"
#include "storage/sqlite/sqlite_store.h"
#include "tests/support/fixtures.h"

namespace trainledger::test {
namespace {

using storage::Access;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

Event event(Position position, const std::string& stream = "a") {
  return {position,
          kStart + position,
          stream,
          EventType::kTimerFired,
          1,
          "someone",
          {{"name", "'); DROP TABLE events; -- é"}}};
}

// One suite for every kind of store.
class EveryStore : public testing::TestWithParam<std::string> {
 protected:
  std::vector<std::string> streams(const storage::JobQuery& query) const {
    std::vector<std::string> found;
    for (const auto& row : store_->jobs(query)) found.push_back(row.stream);
    return found;
  }

  TemporaryDirectory directory_;
  std::unique_ptr<storage::Store> store_ = GetParam() == "Memory"
                                               ? std::make_unique<storage::MemoryStore>()
                                               : storage::open_sqlite(directory_ / "store.db", Access::kWrite);
};

INSTANTIATE_TEST_SUITE_P(Stores, EveryStore, testing::Values("Memory", "Sqlite"),
                         [](const auto& test) { return test.param; });

TEST_P(EveryStore, ReadsBackTheLogWholeAndByStream) {
  store_->append({.events = {event(1), event(2, "b"), event(3)}, .cursors = {{"pods", "7"}}});
  EXPECT_THAT(store_->events(1, 5), ElementsAre(event(2, "b"), event(3)));
  EXPECT_THAT(store_->stream_events("a", 0, 5), ElementsAre(event(1), event(3)));
  EXPECT_THAT(store_->stream_events("a", 1, 1), ElementsAre(event(3)));
  EXPECT_EQ(store_->head().time, kStart + 3);
  EXPECT_EQ(store_->cursors().at("pods"), "7");
}

TEST_P(EveryStore, ACommitWithAGapChangesNothing) {
  EXPECT_THAT(refusal([&] { store_->append({.events = {event(1), event(3)}, .cursors = {{"pods", "7"}}}); }),
              HasSubstr("does not follow"));
  EXPECT_EQ(store_->head().position, 0);
  EXPECT_THAT(store_->events(0, 5), IsEmpty());
  EXPECT_THAT(store_->cursors(), IsEmpty());
}

TEST_P(EveryStore, FiltersAndPagesJobs) {
  store_->append({.jobs = {{"a",
                            1,
                            10,
                            "TrainJob",
                            "one",
                            "x",
                            "Failed",
                            "jax",
                            {{"team", "vision"}},
                            true,
                            false,
                            "{}",
                            {"gpu-1"},
                            {{"a", 1, "one", "x", 10, "gpu-1", "code", "Error", 15}}},
                           {"b", 2, 20, "TrainJob", "one", "x", "Running", "jax", {}, false, true, "{}"},
                           {"c", 3, 20, "TrainJob", "two", "y", "Running", "torch", {}, false, true, "{}"}}});
  EXPECT_THAT(streams({.ns = "one", .name = "x", .newest_first = true}), ElementsAre("b", "a"));
  EXPECT_THAT(streams({.phase = "Running", .runtime = "torch"}), ElementsAre("c"));
  EXPECT_THAT(streams({.node = "gpu-1"}), ElementsAre("a"));
  EXPECT_THAT(streams({.selector = Selector("!team"), .limit = 1}), ElementsAre("b"));
  EXPECT_THAT(streams({.deleted = true}), ElementsAre("a"));
  EXPECT_THAT(streams({.since = 10, .until = 20}), ElementsAre("a"));
  EXPECT_THAT(streams({.after = std::pair(20, 2)}), ElementsAre("c"));
  EXPECT_THAT(streams({.scope = storage::Scope({{"one", 11}})}), ElementsAre("b"));
  EXPECT_THAT(streams({.scope = storage::Scope(std::map<std::string, Millis>())}), IsEmpty());
  EXPECT_THAT(store_->live_streams(), ElementsAre("b", "c"));
  EXPECT_THAT(store_->namespaces(), ElementsAre("one", "two"));
  EXPECT_THAT(store_->job_counts(), ElementsAre(storage::JobCount{"one", "TrainJob", "Running", 1},
                                                storage::JobCount{"two", "TrainJob", "Running", 1}));
  EXPECT_THAT(store_->failures({}),
              ElementsAre(storage::FailureRow{"a", 1, "one", "x", 10, "gpu-1", "code", "Error", 15}));
  EXPECT_THAT(store_->failures({.scope = storage::Scope({{"two", 1}})}), IsEmpty());
}

TEST_P(EveryStore, KeepsRoutesResourcesAndHistory) {
  const storage::CurveRow first{"a", "loss", "report", 1, "[1]"};
  store_->append({.events = {event(1)},
                  .timeline = {{"a", 1, "[]"}, {"a", 2, "[]"}},
                  .curves = {first, {"a", "loss", "report", 2, "[2]"}, {"a", "top", "report", 1, "[3]"}},
                  .snapshots = {{"a", 1, 1, "state"}},
                  .routes = {{"p", {"a", "Pod", "one", 5, false}}, {"q", {"a", "Pod", "one", 6, true}}},
                  .resources = {{"kept", "1"}, {"dropped", "2"}}});
  store_->append({.events = {event(2)}, .resources = {{"dropped", ""}}});
  EXPECT_THAT(store_->curves("a", "loss", 1), ElementsAre(first));
  EXPECT_EQ(store_->timeline("a", 1).size(), 1);
  EXPECT_EQ(store_->snapshot("a")->state, "state");
  EXPECT_EQ(store_->route("q"), (storage::Route{"a", "Pod", "one", 6, true}));
  EXPECT_THAT(store_->present_uids("Pod", ""), ElementsAre("p"));
  EXPECT_THAT(store_->present_uids("Pod", "two"), IsEmpty());
  EXPECT_EQ(store_->resources(), (StringMap{{"kept", "1"}}));
}

TEST(Sqlite, RefusesADamagedOrNewerStoreAndLeavesItAlone) {
  const StringMap cases = {
      {"UPDATE events SET body = '{}' WHERE position = 2", "position 2 does not match its checksum"},
      {"DELETE FROM events WHERE position = 2", "position 2 is missing"},
      {"DELETE FROM events WHERE position = 3", "should end at position 3"},
      {"DROP TABLE head", "is damaged"},
      {"PRAGMA user_version = 999", "newer release"},
      {"PRAGMA application_id = 1", "not a trainledger store"}};
  for (const auto& [damage, message] : cases) {
    const TemporaryDirectory directory;
    const std::string path = directory / "store.db";
    storage::open_sqlite(path, Access::kWrite)->append({.events = {event(1), event(2), event(3)}});
    storage::sqlite::Connection(path, /*writable=*/true).run_script(damage);
    const auto before = system::read_file(path);
    EXPECT_THAT(refusal([&] { storage::open_sqlite(path, Access::kWrite); }), HasSubstr(message));
    EXPECT_EQ(system::read_file(path), before) << damage;
  }
}

TEST(Sqlite, HasOneWriterAndAnyNumberOfReaders) {
  const TemporaryDirectory directory;
  const auto writer = storage::open_sqlite(directory / "store.db", Access::kWrite);
  writer->append({.events = {event(1)}});
  EXPECT_EQ(storage::open_sqlite(directory / "store.db", Access::kVerify)->head().position, 1);
  std::filesystem::create_symlink(directory / "store.db", directory / "alias.db");
  EXPECT_THAT(refusal([&] { storage::open_sqlite(directory / "alias.db", Access::kWrite); }), HasSubstr("in use"));
}

}  // namespace
}  // namespace trainledger::test
