#pragma once

#include "services/reduce/study.h"

// A state as the text of a snapshot, and back.
namespace trainledger::projections {

std::string snapshot_of(const reduce::Job& job);
std::string snapshot_of(const reduce::Study& study);

void restore(std::string_view snapshot, reduce::Job& job);
void restore(std::string_view snapshot, reduce::Study& study);

}  // namespace trainledger::projections
