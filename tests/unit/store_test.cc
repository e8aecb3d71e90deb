#include <gmock/gmock.h>

#include <random>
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

  std::vector<storage::TimelineRow> timeline(const std::string& stream, Position until = storage::kEnd) const {
    std::vector<storage::TimelineRow> rows;
    storage::scan_history<storage::TimelineRow>(*store_, stream, until, [&](const auto& row) { rows.push_back(row); });
    return rows;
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
                  .history = {.timeline = {{"a", 1, "[]"}}},
                  .routes = {{"a", {"a"}}, {"pod", {"a"}}},
                  .usage = {{"a", 1}},
                  .sealed = {"a"}});
  const int64_t bytes = store_->log_bytes();
  store_->append({.events = {event(4, "b")}, .pruned = {"a"}});
  EXPECT_THAT(store_->events(0, 9), ElementsAre(event(2, "b"), event(4, "b")));
  EXPECT_EQ(store_->log_bytes(), bytes * 2 / 3);
  EXPECT_THAT(streams({}), IsEmpty());
  EXPECT_THAT(timeline("a"), IsEmpty());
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
  store_->append({.events = saved, .history = {.snapshots = {{"a", 1, 1, 1, 0, "secret"}}}, .sealed = {"a"}});
  store_->append({.erased = {{"a", 3}}, .erased_snapshots = {{"a", 1, 1, 1, 0, "clean"}}});
  saved[0].body = R"({"pod":"p"})";
  EXPECT_EQ(store_->events(0, 9), saved);
  EXPECT_EQ(store_->snapshot("a", 1, {})->state, "clean");
}

TEST(Tables, EveryOneThatTheMigrationsMakeIsDescribed) {
  storage::sqlite::Connection connection(":memory:", /*writable=*/true);
  storage::sqlite::migrate(connection);
  const auto check = [&] { return storage::sql::check_tables(connection, storage::sqlite::kColumnListing); };
  EXPECT_THAT(check(), ElementsAre("head"));
  connection.run_script("ALTER TABLE trials ADD COLUMN colour TEXT");
  EXPECT_THAT(refusal(check), HasSubstr("its table trials is missing or has other columns"));
}

// Streams of all lengths lie side by side, and are sealed at any time.
TEST_P(EveryStore, SealingChangesNoReading) {
  std::mt19937 random(7);  // NOLINT(bugprone-random-generator-seed): the test must repeat.
  std::vector<LogRecord> log;
  std::map<std::string, std::vector<LogRecord>> streams;
  for (int round = 0; round < 40; ++round) {
    storage::Commit commit{.has_holes = true};
    for (size_t count = random() % 150; count > 0; --count) {
      const Position position = (log.empty() ? 0 : log.back().position) + (random() % 500 == 0 ? 2000 : 1);
      LogRecord added = event(position, random() % 2 == 0 ? "long" : std::to_string(round / 4 + random() % 6));
      if (random() % 20 == 0) added.type = OutputSaved::kType;
      if (random() % 30 == 0) added.body = "\"" + std::string(random() % 90'000, 'x') + "\"";
      if (random() % 30 == 0) added.actor = "two\nlines 1 2";
      if (random() % 60 == 0) commit.sealed.insert(added.stream);
      for (auto* list : {&log, &streams[added.stream], &commit.events}) list->push_back(added);
    }
    store_->append(commit);
  }
  EXPECT_TRUE(events_of(*store_) == log);
  for (const auto& [stream, events] : streams) EXPECT_TRUE(events_of(*store_, stream) == events) << stream;
  const auto begins = [](const std::vector<LogRecord>& page, const std::vector<LogRecord>& all, Position after) {
    const auto first = std::ranges::upper_bound(all, after, {}, &LogRecord::position);
    return page.empty() ? first == all.end()
                        : std::mismatch(page.begin(), page.end(), first, all.end()).first == page.end();
  };
  for (int i = 0; i < 60; ++i) {
    const auto after = static_cast<Position>(random() % log.back().position);
    const size_t limit = 1 + random() % 600;
    const auto page = store_->events(after, limit);
    EXPECT_LE(page.size(), limit);
    EXPECT_TRUE(begins(page, log, after)) << after;
    EXPECT_TRUE(begins(store_->stream_events("long", after, limit), streams["long"], after)) << after;
  }
}

TEST(Postgres, TakesACommitThatIsLongerThanItsPipelineWholeOrNotAtAll) {
  const PostgresServer server;
  const auto store = replica_of(server, "here");
  storage::Commit commit;
  for (Position position = 1; position <= 3000; ++position) commit.events.push_back(event(position));
  commit.history.timeline = {{"a", 1, "[]"}, {"a", 1, "[]"}};
  EXPECT_THAT(refusal([&] { store->append(commit); }), HasSubstr("duplicate key"));
  EXPECT_EQ(store->head().position, 0);
  commit.history.timeline.pop_back();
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
  const storage::CurveRow first{"a", 1, 0, {"loss", "report"}, "[1]"};
  store_->append(
      {.events = {event(1)},
       .history = {.snapshots = {{"a", 1, 10, 1, 0, "early"},
                                 {"a", 2, 20, 1, 0, "late"},
                                 {"a", 3, 30, 1, 0, "damaged", 7}},
                   .timeline = {{"a", 1, "[]"}, {"a", 2, "[]"}},
                   .curves = {first, {"a", 2, 0, first.curve, "[2]"}, {"a", 1, 0, {"top", "report"}, "[3]"}}},
       .routes = {{"p", {"a", "Pod", "one", 5, false}}, {"q", {"a", "Pod", "one", 6, true}}},
       .resources = {{"kept", "1"}, {"dropped", "2"}}});
  store_->append({.events = {event(2)}, .resources = {{"dropped", ""}}});
  EXPECT_THAT(store_->curves({.stream = "a", .curve = first.curve, .until = 1}), ElementsAre(first));
  EXPECT_EQ(timeline("a", 1).size(), 1);
  EXPECT_EQ(store_->snapshot("a", 1, {})->state, "late");
  EXPECT_EQ(store_->snapshot("a", 1, {.position = 1})->state, "early");
  EXPECT_EQ(store_->snapshot("a", 1, {.time = 19})->state, "early");
  EXPECT_FALSE(store_->snapshot("a", 2, {}));
  EXPECT_EQ(store_->next_curve({"a", first.curve}), (storage::CurveName{"top", "report"}));
  EXPECT_EQ(store_->route("q"), (storage::Route{"a", "Pod", "one", 6, true}));
  EXPECT_THAT(store_->present_uids("Pod", ""), ElementsAre("p"));
  EXPECT_THAT(store_->present_uids("Pod", "two"), IsEmpty());
  EXPECT_EQ(store_->resources(), (StringMap{{"kept", "1"}}));
}

TEST(Sqlite, RefusesADamagedOrNewerStoreAndLeavesItAlone) {
  const StringMap cases = {
      {"UPDATE events SET body = '{}' WHERE position = 2", "position 2 does not match its checksum"},
      {"DELETE FROM events WHERE position = 2", "position 2 is missing"},
      {"DELETE FROM events WHERE position = 5", "should end at position 5"},
      {"UPDATE frames SET events = 'x'", "the frame of b that ends at position 4 does not match its checksum"},
      {"DELETE FROM frames; DELETE FROM frame_blocks", "position 3 is missing"},
      {"DELETE FROM frame_blocks", "frame_blocks does not list it"},
      {"DELETE FROM streams WHERE uid = 'a'", "position 1 is missing"},
      {"DROP TABLE head", "is damaged"},
      {"PRAGMA user_version = 999", "newer release"},
      {"PRAGMA application_id = 1", "not a trainledger store"}};
  for (const auto& [damage, message] : cases) {
    const TemporaryDirectory directory;
    const std::string path = directory / "store.db";
    storage::open_sqlite(path, Access::kWrite)
        ->append({.events = {event(1), event(2), event(3, "b"), event(4, "b"), event(5)}, .sealed = {"b"}});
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
