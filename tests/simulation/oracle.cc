#include "tests/simulation/oracle.h"

#include <fmt/core.h>

#include "services/codec/events.h"
#include "services/model/strings.h"
#include "tests/simulation/simulation.h"

namespace trainledger::simulation {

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
      for (const auto& told : store.timeline(row.stream, storage::kEnd)) add("timeline", told.entries);
      storage::scan_curves(store, {row.stream}, [&](const storage::CurveRow& curve) {
        add(fmt::format("curve {} {}", curve.name, curve.source), curve.points);
      });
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
