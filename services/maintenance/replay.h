#pragma once

#include <istream>

#include "storage/store.h"

namespace trainledger::maintenance {

// Folds an exported log, or the output of `kubectl get --watch --output-watch-events -o json`,
// and returns the text of {"jobs": [...], "studies": [...]}. No effect runs.
std::string replay(std::istream& input, const std::string& name, Position until = storage::kEnd);

}  // namespace trainledger::maintenance
