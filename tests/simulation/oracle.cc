#include "tests/simulation/oracle.h"

#include <fmt/core.h>

#include "services/codec/events.h"
#include "services/engine/history.h"
#include "services/engine/series.h"
#include "services/model/strings.h"
#include "tests/simulation/simulation.h"

namespace trainledger::simulation {
namespace {

// The points as they are served, on one line for each event that added some.
std::string curves_by_event(const storage::Store& store, const std::string& stream) {
  std::map<storage::CurveName, std::vector<size_t>> counts;
  reduce::Job job;
  storage::scan(store, stream, 0, [&](const Event& event) {
    projections::NewPoints added;
    projections::add_points(reduce::reduce(job, event).points, added);
    for (const auto& [name, points] : added) counts[name].push_back(points.size());
    return true;
  });
  std::string lines;
  engine::JobCurves curves(store, stream, "", storage::kEnd);
  while (auto series = curves.next(0)) {
    auto count = counts.at(series->name()).begin();
    Json line;
    while (const auto points = series->next()) {
      for (const projections::CurvePoint& point : *points) {
        line.push_back({point.time, point.attempt, point.step, point.value});
        if (line.size() < *count) continue;
        lines += fmt::format("curve {} {} {}\n", series->name().metric, series->name().source,
                             dump(std::exchange(line, {})));
        ++count;
      }
    }
  }
  return lines;
}

}  // namespace

std::string visible_state(const storage::Store& store) {
  std::string lines;
  const auto add = [&](const std::string& label, const std::string& json) {
    lines += label + " " + dump(Json::parse(json)) + "\n";
  };
  storage::scan_records(store, "", 0, [&](const LogRecord& event) {
    add("event", codec::export_line(event));
    return true;
  });
  const storage::JobQuery all{.limit = SIZE_MAX};
  for (const auto& rows : {store.jobs(all), store.studies(all)}) {
    for (const auto& row : rows) {
      add(fmt::format("view {} {} {}", name_of(row.phase), row.live, row.changed_at), row.view);
      const auto timeline_of = is_study_kind(row.kind) ? engine::history_of<storage::TimelineRow, reduce::Study>
                                                       : engine::history_of<storage::TimelineRow, reduce::Job>;
      for (const auto& told : timeline_of(store, row.stream, storage::kEnd, true)) add("timeline", told.entries);
      if (!is_study_kind(row.kind)) lines += curves_by_event(store, row.stream);
      for (const auto& trial : store.trials({row.stream})) add("trial", trial.view);
    }
  }
  store.usage({}, [&](const storage::UsageRow& row) { add("usage " + row.stream, row.record); });
  for (const auto& row : store.failures({}))
    lines += fmt::format("failure {} {} {} {} {}\n", row.stream, row.attempt, row.node, row.failure_class, row.reason);
  for (const auto& [key, value] : store.tallies()) add(fmt::format("tally {}", value), key);
  return lines;
}

std::string digests_of_seeds(int64_t count) {
  constexpr int64_t kSeedsPerDigest = 100;
  std::string lines;
  for (int64_t first = 1; first <= count; first += kSeedsPerDigest) {
    uint64_t digest = 0;
    for (int64_t seed = first; seed < first + kSeedsPerDigest; ++seed) {
      Simulation simulation(seed);
      try {
        simulation.run();
      } catch (const std::exception& failure) {
        throw Violation(fmt::format("seed {}: {}; again: simulate seeds {} 1", seed, failure.what(), seed));
      }
      digest = stable_hash(std::to_string(digest) + visible_state(simulation.log()));
    }
    lines += fmt::format("{} {:016x}\n", first, digest);
  }
  return lines;
}

}  // namespace trainledger::simulation
