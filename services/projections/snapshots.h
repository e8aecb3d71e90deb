#pragma once

#include "services/reduce/study.h"
#include "storage/history_rows.h"

// A state as a snapshot, and back.
namespace trainledger::projections {

storage::Snapshot snapshot_of(const reduce::Job& job);
storage::Snapshot snapshot_of(const reduce::Study& study);

void restore(std::string_view snapshot, reduce::Job& job);
void restore(std::string_view snapshot, reduce::Study& study);

}  // namespace trainledger::projections
