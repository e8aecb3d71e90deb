#include <fmt/core.h>

#include "tests/bench/compare.h"
#include "tests/bench/serving.h"
#include "tests/bench/watched_jobs.h"

// The real binary, over HTTP. The client shares its cores.
namespace trainledger::test {
namespace {

constexpr int64_t kConnections = 64;
constexpr int64_t kRequests = 20'000;

// A finished job of four pods, against Beast answering with the same bytes.
void read_job(benchmark::State& state) {
  const TemporaryDirectory directory;
  Observer(directory / "store.db").take(WatchedJobs(4).next(1000));
  const ServiceProcess service(directory / "store.db");
  std::vector<std::string> requests(kConnections);
  for (size_t i = 0; i < requests.size(); ++i)
    requests[i] = http_request("GET", fmt::format("/api/v1/namespaces/project-{}/jobs/train-{}", i % 10, i));
  const BareServer bare(send_all(service.port(), requests, 1));
  compare(
      state, kRequests, [&] { send_all(service.port(), requests, kRequests); },
      [&] { send_all(bare.port(), requests, kRequests); });
}
BENCHMARK(read_job)->UseManualTime()->Iterations(5)->Unit(benchmark::kMillisecond);

// Spread over this many jobs. Each is durable before it is answered.
void post_reports(benchmark::State& state) {
  const TemporaryDirectory directory;
  const ServiceProcess service(directory / "store.db");
  std::vector<std::string> requests;
  for (int64_t i = 0; i < kConnections; ++i) {
    const std::string name = fmt::format("train-{}", i % state.range(0));
    send_all(service.port(), {http_request("POST", "/api/v1/apply", dump(train_job("suspend: true", "", name)))}, 1);
    requests.push_back(http_request("POST", "/apis/" + progress_audience("default", name), dump(progress_report())));
  }
  const BareServer bare(dump(progress_report()));
  compare(
      state, kRequests, [&] { send_all(service.port(), requests, kRequests); },
      [&] { send_all(bare.port(), requests, kRequests); });
}
BENCHMARK(post_reports)->Arg(1)->Arg(kConnections)->UseManualTime()->Iterations(3)->Unit(benchmark::kMillisecond);

double median_of_seven(const std::function<void()>& work) {
  std::array<double, 7> seconds{};
  std::ranges::generate(seconds, [&] { return seconds_for(work); });
  std::ranges::sort(seconds);
  return seconds[3];
}

std::map<std::string, double> costs_of_serving(const std::string& store_path) {
  std::map<std::string, double> costs;

  costs["start_and_stop_ms"] = 1e3 * median_of_seven([&] { ServiceProcess{store_path}; });
  const ServiceProcess service(store_path);
  const StringMap filters = {{"phase", "namespace=project-3&phase=Succeeded"},
                             {"label", "labelSelector=team%3Dteam-3"},
                             {"node", "node=gpu-3"},
                             {"present", "deleted=false"},
                             {"runtime", "runtime=jax-distributed"}};
  for (const auto& [name, filter] : filters) {
    const std::vector request = {http_request("GET", "/api/v1/jobs?limit=100&order=newest&" + filter)};
    if (Json::parse(send_all(service.port(), request, 1))["items"].size() != 100)
      throw std::runtime_error("the page is not full: " + filter);
    costs[name + "_ms"] = 1e3 * median_of_seven([&] { send_all(service.port(), request, 10); }) / 10;
  }
  costs["peak_mib"] = service.peak_mib();
  return costs;
}

// Newer jobs, all deleted, that only the first filter matches, so that a scan would have to pass them all. They have
// one event each and no timeline, neither of which a start or a list reads.
void add_copies(storage::Store& store, int64_t count) {
  const std::vector<storage::JobRow> originals = store.jobs({.limit = SIZE_MAX});
  for (int64_t made = 0; made < count;) {
    storage::Commit commit;
    storage::Head head = store.head();
    for (storage::JobRow row : originals) {
      row.stream = row.name = fmt::format("copy-{:031}", ++made);
      row.first_position = ++head.position;
      row.created_at += made;
      row.deleted = true;
      row.runtime = "other";
      row.labels = {{"team", "other"}};
      row.nodes = {"other"};
      commit.events.push_back({head.position, head.time, row.stream, ObjectDeleted::kType, 1, "", "{}"});
      commit.routes[row.stream] = {row.stream, row.kind, row.ns, made, true};
      commit.usage.push_back({row.stream, 1, row.ns, row.kind, row.created_at, kStart, kStart + kHour, "{}"});
      commit.jobs.push_back(std::move(row));
    }
    store.append(commit);
  }
}

// With a million finished jobs, as a ratio to the same with 10,000. It needs about 2 GB of disk.
void million_jobs(benchmark::State& state) {
  constexpr int64_t kFew = 10'000;
  for ([[maybe_unused]] auto iteration : state) {
    const TemporaryDirectory directory;
    const std::string path = directory / "store.db";
    {
      Observer observer(path);
      WatchedJobs jobs(4);
      for (int64_t made = 0; made < kFew; made += 100) observer.take(jobs.next(100), 1000);
    }
    state.counters["bytes_per_job"] = static_cast<double>(std::filesystem::file_size(path)) / kFew;
    const auto few = costs_of_serving(path);
    add_copies(Observer(path).store(), 1'000'000 - kFew);
    for (const auto& [name, cost] : costs_of_serving(path)) {
      state.counters[name] = cost;
      state.counters[name + "_ratio"] = cost / few.at(name);
    }
  }
}
BENCHMARK(million_jobs)->Iterations(1)->Unit(benchmark::kSecond);

}  // namespace
}  // namespace trainledger::test
