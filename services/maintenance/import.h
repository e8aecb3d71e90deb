#pragma once

#include <istream>
#include "storage/store.h"

namespace trainledger::maintenance {

// Appends a whole exported log to an empty store, with the tables that follow from it. Returns the number of events.
Position import_log(std::istream& input, const std::string& name, storage::Store& store);

}  // namespace trainledger::maintenance
