#pragma once

#include "storage/store.h"

namespace trainledger::projections {

inline constexpr const char* kTablesCursor = "tables";
inline constexpr const char* kTalliesCursor = "tallies";

// The cursors that say what the tables and the tallies of a store were made with.
StringMap table_marks(const std::vector<std::string>& metric_labels);

bool has_current_tables(const storage::Store& store);

}  // namespace trainledger::projections
