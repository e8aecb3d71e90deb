#include <simdjson.h>

#include <sstream>

#include "services/codec/events.h"
#include "services/codec/observations.h"
#include "services/maintenance/replay.h"
#include "services/model/strings.h"
#include "services/render/render.h"
#include "storage/sqlite/connection.h"
#include "storage/sqlite/sqlite_store.h"
#include "tests/bench/compare.h"
#include "tests/bench/watched_jobs.h"

// Writing the log and folding it.
namespace trainledger::test {
namespace {

constexpr int kBatch = 100;

// A table of texts and nothing else, as durable as a store.
class BareSqlite {
 public:
  explicit BareSqlite(const std::string& path) : connection_((system::write_private_file(path, ""), path), true) {
    connection_.run_script("PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; CREATE TABLE events (body TEXT)");
  }

  void take(const std::vector<std::string>& lines) {
    for (size_t first = 0; first < lines.size(); first += kBatch) {
      connection_.transaction("BEGIN", [&] {
        for (size_t i = first; i < std::min(first + kBatch, lines.size()); ++i)
          connection_.run("INSERT INTO events VALUES (?)", {lines[i]});
      });
    }
  }

 private:
  storage::sqlite::Connection connection_;
};

// From the bytes of a watch to the commit, for 100 four-pod jobs at a time.
void ingest_watch_events(benchmark::State& state) {
  const TemporaryDirectory directory;
  Observer observer(directory / "store.db");
  BareSqlite bare(directory / "bare.db");
  WatchedJobs jobs(4);
  std::vector<std::string> lines = jobs.next(100);
  compare(
      state, std::ssize(lines), [&] { observer.take(lines); }, [&] { bare.take(lines); },
      [&] { lines = jobs.next(100); });
  state.counters["bytes_per_event"] = static_cast<double>(join(lines, "").size()) / static_cast<double>(lines.size());
}
BENCHMARK(ingest_watch_events)->UseManualTime()->Iterations(10)->Unit(benchmark::kMillisecond);

// Without HTTP, of one job.
void ingest_reports(benchmark::State& state) {
  const TemporaryDirectory directory;
  const auto store = storage::open_sqlite(directory / "store.db", storage::Access::kWrite);
  const engine::SystemClock clock;
  engine::Engine engine(*store, clock, nullptr, {"bench", {}, render::builtin_runtimes()});
  engine.submit(observation_of(train_job()).value());
  const engine::Report report{"job-1", ProgressReported{.trainer_status = text_of(progress_report()["trainerStatus"])}};
  const std::vector<std::string> lines(kBatch, dump(progress_report()));
  BareSqlite bare(directory / "bare.db");
  compare(
      state, kBatch,
      [&] {
        for (int i = 0; i < kBatch; ++i) engine.submit(report);
        engine.commit();
      },
      [&] { bare.take(lines); });
}
BENCHMARK(ingest_reports)->UseManualTime()->Unit(benchmark::kMillisecond);

// The export of 500 four-pod jobs, against simdjson parsing each line into a reused buffer and nothing more.
void replay_log(benchmark::State& state) {
  const TemporaryDirectory directory;
  Observer observer(directory / "store.db");
  observer.take(WatchedJobs(4).next(500));
  std::string log;
  storage::scan_records(observer.store(), "", 0, [&](const LogRecord& event) {
    log += codec::export_line(event) + "\n";
    return true;
  });
  const auto lines = split(log, '\n');
  simdjson::dom::parser parser;
  std::istringstream input;
  compare(
      state, std::ssize(lines), [&] { benchmark::DoNotOptimize(maintenance::replay(input, "log")); },
      [&] {
        for (const auto line : lines) benchmark::DoNotOptimize(parser.parse(line.data(), line.size()).value());
      },
      [&] { input = std::istringstream(log); });
}
BENCHMARK(replay_log)->UseManualTime()->Unit(benchmark::kMillisecond);

// The life of one job of 4,096 pods against those of 1,024 jobs of 4, with this many events to a commit.
void pod_event_in_large_job(benchmark::State& state) {
  const TemporaryDirectory directory;
  const auto seconds_per_event = [&](int64_t pods) {
    Observer observer(directory / std::to_string(pods));
    const auto lines = WatchedJobs(pods).next(4096 / pods);
    return seconds_for([&] { observer.take(lines, state.range(0)); }) / static_cast<double>(lines.size());
  };
  for ([[maybe_unused]] auto iteration : state) {
    const double small = seconds_per_event(4), large = seconds_per_event(4096);
    state.counters["small_us"] = small * 1e6;
    state.counters["large_us"] = large * 1e6;
    state.counters["ratio"] = large / small;
  }
}
BENCHMARK(pod_event_in_large_job)->Arg(100)->Arg(10)->Iterations(1)->Unit(benchmark::kSecond);

}  // namespace
}  // namespace trainledger::test
