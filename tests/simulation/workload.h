#pragma once

#include "tests/simulation/cluster.h"

// What the simulated users submit and do.
namespace trainledger::simulation {

void install_runtimes(Cluster& cluster);

Json some_job(const std::string& name, Dice& dice);
// One that no user meddles with.
Json long_job(const std::string& name);
Json some_study(const std::string& name, Dice& dice);
Json long_study(int64_t trials);

// Suspends, resumes, deletes or submits again something that exists, or raises an Experiment's budget.
void meddle(Cluster& cluster, Dice& dice);

}  // namespace trainledger::simulation
