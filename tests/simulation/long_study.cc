#include <fmt/core.h>

#include "services/projections/snapshots.h"
#include "services/reduce/study_status.h"
#include "storage/sqlite/sqlite_store.h"
#include "tests/simulation/checks.h"
#include "tests/simulation/simulation.h"
#include "tests/simulation/workload.h"

namespace trainledger::simulation {

Json run_long_study(int64_t trials, const std::string& store_path) {
  // By then every list of names that will ever be full is.
  constexpr int64_t kWarmTrials = 500;
  Dice dice(1);
  Cluster cluster(dice);
  const auto store = storage::open_sqlite(store_path, storage::Access::kWrite);
  cluster.create(long_study(trials));
  std::map<std::string, std::array<size_t, 2>> largest;  // In bytes, up to kWarmTrials and after.
  int64_t drawn = 0;
  const auto measure = [&](const std::string& what, size_t bytes) {
    size_t& most = largest[what].at(drawn > kWarmTrials ? 1 : 0);
    most = std::max(most, bytes);
  };
  Replica replica(*store, cluster, dice, 0, [&](const Json& object) { measure(kind_of(object), dump(object).size()); });
  settle(replica, cluster, 10 * trials + 100, [&] {
    cluster.forget_history();
    const Json& experiment = *cluster.find(names::kExperiment, "long");
    drawn = integer(field(experiment, "status", "trials"));
    measure(names::kExperiment, dump(experiment).size());
    for (const auto& [stream, study] : replica.engine().studies())
      measure("state in memory", projections::snapshot_of(study).state.size());
    measure("jobs in memory", replica.engine().jobs_in_memory());
  });
  check_convergence(*store, cluster);

  const Json& status = field(*cluster.find(names::kExperiment, "long"), "status");
  if (integer(field(status, "trialsSucceeded")) + integer(field(status, "trialsEarlyStopped")) != trials)
    throw Violation("the status's counters do not add up to the trials");
  for (const auto& item : status.items()) {
    if (item.key().ends_with("List") && item.value().size() > reduce::kNamesPerState)
      throw Violation(item.key() + " is too long");
  }
  for (const auto& [what, sizes] : largest) {
    if (sizes[1] > sizes[0] * 3 / 2) throw Violation(fmt::format("{} grew from {} to {}", what, sizes[0], sizes[1]));
  }
  return {{"trials", trials},
          {"succeeded", status["trialsSucceeded"]},
          {"events", store->head().position},
          {"storeBytes", store->size_bytes()},
          {fmt::format("largest up to trial {}, and after", kWarmTrials), largest}};
}

}  // namespace trainledger::simulation
