#pragma once

#include "services/engine/engine.h"
#include "tests/simulation/cluster.h"

// The promise. Each function throws a Violation.
namespace trainledger::simulation {

// Of an object that a replica is about to create: no job that has ended, or whose JobSet has (unless a user removed it
// before it was logged), and no trial that has its result, is run again.
void check_creation(const Json& object, const storage::Store& store, Cluster& cluster);

// Every job and study has ended, unless it is suspended; and the cluster, the log and the status agree on how.
void check_convergence(const storage::Store& store, Cluster& cluster);

// Every table, and all that the engine holds in memory, is what a replay of the log gives.
void check_replay(const storage::Store& store, const engine::Engine& engine);

// No counter, and no job's count of restarts or attempts, falls with this commit.
void check_counts(const storage::Commit& commit, const storage::Store& store);

// Tables that are made anew from the log hold the same views and counters, although jobs may have been pruned.
void check_rebuild(storage::Store& store);

// No trial is drawn twice, past the budget, or for a study that has ended or is deleted.
void check_draws(const storage::Store& store);

// A JobSet is decided on once. No eviction or lost node counts against a job's own restarts, or ends it early.
void check_recoveries(const storage::Store& store);

// The log never takes an older version of an object after a newer one. The next list would hide that.
void check_order(const storage::Store& store);

// Each is in the log once, unless its stream was pruned. They are the streams of progress reports, by step.
void check_acknowledged(const storage::Store& store, const std::map<int64_t, std::string>& reports);

}  // namespace trainledger::simulation
