#pragma once

#include "services/engine/engine.h"
#include "tests/simulation/cluster.h"

// The promise. Each function throws a Violation.
namespace trainledger::simulation {

// Of an object that a replica is about to create: no job that has ended, or whose logged JobSet has, and no trial that
// has its result, is run again.
void check_creation(const Json& object, const storage::Store& store, Cluster& cluster);

// Every job and study has ended, unless it is suspended; and the cluster, the log and the status agree on how.
void check_convergence(const storage::Store& store, Cluster& cluster);

// Every table, and all that the engine holds in memory, is what a replay of the log gives.
void check_replay(const storage::Store& store, const engine::Engine& engine);

// The log never takes an older version of an object after a newer one. The next list would hide that.
void check_order(const storage::Store& store);

// Each is in the log once, unless its stream was pruned. They are the streams of progress reports, by step.
void check_acknowledged(const storage::Store& store, const std::map<int64_t, std::string>& reports);

}  // namespace trainledger::simulation
