#include <gmock/gmock.h>

#include "storage/open.h"
#include "storage/postgres/connection.h"
#include "storage/sql/tables.h"
#include "storage/sqlite/connection.h"
#include "storage/sqlite/format.h"
#include "storage/sqlite/memory_store.h"
#include "tests/support/postgres.h"

namespace trainledger::test {
namespace {

using storage::Access;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

LogRecord event(Position position, const std::string& stream = "a") {
  return {position,
          kStart + position,
          stream,
          TimerFired::kType,
          1,
          "someone",
          R"({"name":"'); DROP TABLE events; -- é"})"};
}

std::unique_ptr<storage::Store> replica_of(const PostgresServer& server, const std::string& address) {
  auto store = storage::open(server.url(), Access::kWrite);
  store->leadership()->compete(address);
  store->leadership()->write_as(store->leadership()->our_epoch());
  return store;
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
  std::optional<PostgresServer> server_;
  std::unique_ptr<storage::Store> store_ = GetParam() == "Memory" ? std::make_unique<storage::MemoryStore>()
                                           : GetParam() == "Sqlite"
                                               ? storage::open(directory_ / "store.db", Access::kWrite)
                                               : replica_of(server_.emplace(), "here");
};

INSTANTIATE_TEST_SUITE_P(Stores, EveryStore, testing::Values("Memory", "Sqlite", "Postgres"),
                         [](const auto& test) { return test.param; });

TEST_P(EveryStore, KeepsTrialsUsageAndTallies) {
  const std::string odd("\0\x01z", 3);
  store_->append({.trials = {{"s", 2, odd, 5, "{}"}, {"s", 1, "one", 4, "{}"}},
                  .usage = {{"a", 1, "one", "Job", 1, 10, 20, "{}"}, {"a", 2, "one", "Job", 1, 30, 40, "{}"}},
                  .tallies = {{odd, 2}}});
  store_->append({.trials = {{"s", 1, "one", 6, "[]"}}, .tallies = {{odd, -5}}});
  EXPECT_THAT(store_->trials({"s"}),
              ElementsAre(storage::TrialRow{"s", 1, "one", 6, "[]"}, storage::TrialRow{"s", 2, odd, 5, "{}"}));
  EXPECT_EQ(store_->trials({.study = "s", .changed_after = 5}).size(), 1U);
  EXPECT_EQ(store_->trials({"s", odd}).at(0).number, 2);
  EXPECT_EQ(store_->tallies().at(odd), -3);

  const auto attempts = [&](const storage::UsageQuery& query) {
    std::vector<int64_t> found;
    store_->usage(query, [&](const storage::UsageRow& row) { found.push_back(row.attempt); });
    return found;
  };
  EXPECT_THAT(attempts({.since = 21}), ElementsAre(2));
  EXPECT_THAT(attempts({.scope = storage::Scope({{"Job/", 0}}), .until = 30}), ElementsAre(1));
  EXPECT_THAT(attempts({.scope = storage::Scope({{"TrainJob/one", 0}})}), IsEmpty());
  store_->append({.usage = {{"a", 1, "one", "Job", 1, 10, 50, "{}"}}});
  EXPECT_THAT(attempts({}), ElementsAre(1));
}

TEST_P(EveryStore, PrunesAStreamButKeepsItsUsageAndItsOwnRoute) {
  store_->append({.events = {event(1), event(2, "b"), event(3)},
                  .jobs = {{.stream = "a", .first_position = 1, .nodes = {"gpu"}}},
                  .timeline = {{"a", 1, "[]"}},
                  .routes = {{"a", {"a"}}, {"pod", {"a"}}},
                  .usage = {{"a", 1}}});
  const int64_t bytes = store_->log_bytes();
  store_->append({.events = {event(4, "b")}, .pruned = {"a"}});
  EXPECT_THAT(store_->events(0, 9), ElementsAre(event(2, "b"), event(4, "b")));
  EXPECT_EQ(store_->log_bytes(), bytes * 2 / 3);
  EXPECT_THAT(streams({}), IsEmpty());
  EXPECT_THAT(store_->timeline("a", storage::kEnd), IsEmpty());
  EXPECT_TRUE(store_->route("a") && !store_->route("pod"));
  int rows = 0;
  store_->usage({}, [&](const storage::UsageRow&) { ++rows; });
  EXPECT_EQ(rows, 1);
}

TEST_P(EveryStore, ErasesOnlyTheOutputThatCameBefore) {
  std::vector<LogRecord> saved = {event(1), event(2, "b"), event(3)};
  for (LogRecord& one : saved) {
    one.type = OutputSaved::kType;
    one.body = R"({"pod":"p","text":"secret"})";
  }
  store_->append({.events = saved, .snapshots = {{"a", 1, 1, "secret"}}});
  store_->append({.erased = {{"a", 3}}});
  saved[0].body = R"({"pod":"p"})";
  EXPECT_EQ(store_->events(0, 9), saved);
  EXPECT_FALSE(store_->snapshot("a"));
}

TEST(Tables, EveryOneThatTheMigrationsMakeIsDescribed) {
  storage::sqlite::Connection connection(":memory:", /*writable=*/true);
  storage::sqlite::migrate(connection);
  const auto check = [&] { return storage::sql::check_tables(connection, storage::sqlite::kColumnListing); };
  EXPECT_THAT(check(), ElementsAre("head"));
  connection.run_script("ALTER TABLE trials ADD COLUMN colour TEXT");
  EXPECT_THAT(refusal(check), HasSubstr("its table trials is missing or has other columns"));
}

TEST_P(EveryStore, GivesLongCurvesInPagesWithNoRowLostOrRepeated) {
  storage::Commit commit;
  for (const char* name : {"accuracy", "loss"}) {
    for (const char* source : {"node-0-0", "report"}) {
      for (Position position = 1; position <= 300; ++position)
        commit.curves.push_back({"a", name, source, position, "[]"});
    }
  }
  store_->append(commit);
  const auto rows_of = [&](const std::string& name) {
    std::vector<storage::CurveRow> rows;
    storage::scan_curves(*store_, {"a", name}, [&](const storage::CurveRow& row) { rows.push_back(row); });
    return rows;
  };
  EXPECT_LT(store_->curves({"a"}).size(), 600U);
  EXPECT_EQ(rows_of(""), commit.curves);
  EXPECT_EQ(rows_of("loss"), std::vector(commit.curves.begin() + 600, commit.curves.end()));
}

TEST(Postgres, TakesACommitThatIsLongerThanItsPipelineWholeOrNotAtAll) {
  const PostgresServer server;
  const auto store = replica_of(server, "here");
  storage::Commit commit;
  for (Position position = 1; position <= 3000; ++position) commit.events.push_back(event(position));
  commit.timeline = {{"a", 1, "[]"}, {"a", 1, "[]"}};
  EXPECT_THAT(refusal([&] { store->append(commit); }), HasSubstr("duplicate key"));
  EXPECT_EQ(store->head().position, 0);
  commit.timeline.pop_back();
  store->append(commit);
  EXPECT_EQ(store->events(2990, 99).size(), 10U);
}

TEST(Postgres, RefusesTheAppendsOfAFollowerAndOfAnEarlierLeader) {
  const PostgresServer server;
  const auto first = replica_of(server, "first");
  const auto second = replica_of(server, "second");
  first->append({.events = {event(1)}});
  EXPECT_EQ(second->leadership()->leader().address, "first");
  EXPECT_THAT(refusal([&] { second->append({.events = {event(2)}}); }), HasSubstr("refused"));

  // As a takeover does it, before the first has noticed.
  storage::postgres::Connection(server.url(), "test").run_script("UPDATE head SET epoch = epoch + 1");
  EXPECT_THAT(refusal([&] { first->append({.events = {event(2)}}); }),
              HasSubstr("it is of epoch 1, and the log is at epoch 2"));
  EXPECT_EQ(second->head().position, 1);
}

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
                            Phase::kFailed,
                            "jax",
                            {{"team", "vision"}},
                            true,
                            false,
                            "{}",
                            {"gpu-1"},
                            {{"a", 1, "one", "x", 10, "gpu-1", "code", "Error", 15}}},
                           {"b", 2, 20, "TrainJob", "one", "x", Phase::kRunning, "jax", {}, false, true, "{}"},
                           {"c", 3, 20, "TrainJob", "two", "y", Phase::kRunning, "torch", {}, false, true, "{}"}}});
  EXPECT_THAT(streams({.ns = "one", .name = "x", .newest_first = true}), ElementsAre("b", "a"));
  EXPECT_THAT(streams({.phase = Phase::kRunning, .runtime = "torch"}), ElementsAre("c"));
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

TEST_P(EveryStore, PagesByNodeAndByTheLabelsThatAJobHasNow) {
  const auto row = [](const char* stream, Position position, Millis created, const char* team) {
    return storage::JobRow{.stream = stream,
                           .first_position = position,
                           .created_at = created,
                           .ns = "one",
                           .name = stream,
                           .labels = {{"team", team}},
                           .view = "{}",
                           .nodes = {"gpu"}};
  };
  store_->append({.jobs = {row("a", 1, 30, "vision"), row("b", 2, 20, "vision"), row("c", 3, 20, "vision")}});
  store_->append({.jobs = {row("b", 2, 20, "speech")}});
  EXPECT_THAT(streams({.selector = Selector("team=vision")}), ElementsAre("c", "a"));
  EXPECT_THAT(streams({.node = "gpu", .selector = Selector("team=speech")}), ElementsAre("b"));
  EXPECT_THAT(streams({.node = "gpu", .deleted = false, .newest_first = true, .after = std::pair(20, 3)}),
              ElementsAre("b"));
  EXPECT_THAT(streams({.ns = "one", .name = "a", .node = "gpu"}), ElementsAre("a"));
  EXPECT_THAT(streams({.ns = "one", .name = "a", .node = "cpu"}), IsEmpty());
  EXPECT_THAT(streams({.node = "gpu", .since = 21}), ElementsAre("a"));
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
  EXPECT_THAT(store_->curves({"a", "loss", 1}), ElementsAre(first));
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
