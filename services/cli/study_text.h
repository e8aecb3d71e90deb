#pragma once

#include "services/cli/client.h"
#include "services/cli/terminal.h"

// Studies and trials in words and tables.
namespace trainledger::cli {

// With a heading. The best trial has a star.
std::vector<Row> trial_rows(const Json& study, const Json& trials);

// "3/10 finished, 2 running, 1 pruned"
std::string trial_counts(const Json& study);

// "loss=0.31 (tune-bcdfghjk: lr=0.01 width=64)"; empty without a best trial.
std::string best_trial(const Json& study);

// Its newest trials, oldest first.
Json newest_trials(const Client& client, const Json& study, size_t count);

}  // namespace trainledger::cli
