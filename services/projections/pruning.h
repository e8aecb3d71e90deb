#pragma once

#include "storage/store.h"

namespace trainledger::projections {

// The rows that a log.pruned event changes.
void add_pruning_rows(const LogPruned& pruned, Position horizon, storage::Commit& commit);

}  // namespace trainledger::projections
