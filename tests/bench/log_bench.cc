#include <benchmark/benchmark.h>

#include <sstream>

#include "services/engine/replay.h"
#include "services/model/strings.h"
#include "services/render/render.h"
#include "storage/sqlite/connection.h"
#include "storage/sqlite/sqlite_store.h"
#include "tests/support/world.h"

// Each benchmark also times the bare limit on the same data, and reports the share of it that is reached.
namespace trainledger::test {
namespace {

constexpr int kBatch = 100;

double seconds_for(const std::function<void()>& work) {
  const auto start = std::chrono::steady_clock::now();
  work();
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

void compare(benchmark::State& state, int64_t items, const std::function<void()>& ours,
             const std::function<void()>& limit) {
  double our_seconds = 0, limit_seconds = 0;
  for ([[maybe_unused]] auto iteration : state) {
    const double seconds = seconds_for(ours);
    state.SetIterationTime(seconds);
    our_seconds += seconds;
    limit_seconds += seconds_for(limit);
  }
  state.SetItemsProcessed(state.iterations() * items);
  state.counters["share_of_limit"] = limit_seconds / our_seconds;
}

engine::Report report() {
  return {"job-1", EventType::kProgressReported,
          yaml("trainerStatus: {progressPercentage: 40, metrics: [{name: loss, value: '0.31'}], lastUpdatedTime: "
               "'2026-01-01T00:00:00Z'}")};
}

// Durable progress reports, against SQLite inserting their bytes in batches of the same size.
void ingest_reports(benchmark::State& state) {
  const TemporaryDirectory directory;
  const auto store = storage::open_sqlite(directory / "store.db", storage::Access::kWrite);
  const engine::SystemClock clock;
  engine::Engine engine(*store, clock, nullptr, {"bench", {}, render::builtin_runtimes()});
  engine.submit(observation_of(train_job()).value());
  const engine::Report one = report();
  const std::string bytes = dump(one.body);

  system::write_private_file(directory / "bare.db", "");
  storage::sqlite::Connection bare(directory / "bare.db", /*writable=*/true);
  bare.run_script("PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; CREATE TABLE events (body TEXT)");
  compare(
      state, kBatch,
      [&] {
        for (int i = 0; i < kBatch; ++i) engine.submit(one);
        engine.commit();
      },
      [&] {
        bare.transaction("BEGIN", [&] {
          for (int i = 0; i < kBatch; ++i) bare.run("INSERT INTO events VALUES (?)", {bytes});
        });
      });
}
BENCHMARK(ingest_reports)->UseManualTime()->Unit(benchmark::kMillisecond);

// Replay of a 16-pod job with 2,000 reports, against parsing its lines and nothing more.
void replay_log(benchmark::State& state) {
  World world;
  world.observe(train_job("trainer: {numNodes: 16}"));
  world.start_pods();
  for (int i = 0; i < 2000; ++i) world.engine->submit(report());
  world.end_pods(0);
  const std::string log = world.exported();
  compare(
      state, world.store.head().position,
      [&] {
        std::istringstream input(log);
        benchmark::DoNotOptimize(engine::replay(input, "log"));
      },
      [&] {
        for (const auto line : split(log, '\n')) benchmark::DoNotOptimize(Json::parse(line));
      });
}
BENCHMARK(replay_log)->UseManualTime()->Unit(benchmark::kMillisecond);

}  // namespace
}  // namespace trainledger::test
