#pragma once

#include "services/reduce/study_reduce.h"
#include "storage/store.h"

namespace trainledger::engine {

// Stages the snapshots that a stream is due, from its stored events and the staged ones. Returns the work after them.
// The history is folded again for this, so that no job holds any of it in memory.
template <class State>
int64_t stage_snapshots(const storage::Store& store, const std::string& stream, bool at_rest, storage::Commit& staged);

// Takes the saved output that the commit erases out of the snapshots too.
void stage_erasures(const storage::Store& store, storage::Commit& staged);

}  // namespace trainledger::engine
