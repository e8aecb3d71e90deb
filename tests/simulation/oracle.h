#pragma once

#include "storage/store.h"

namespace trainledger::simulation {

// All that a user can see of a store, a line for each event and row. It does not depend on the order of JSON's keys.
std::string visible_state(const storage::Store& store);

// "FIRST DIGEST" for each hundred seeds from 1 on. A change that is to alter no behaviour leaves them as they are.
std::string digests_of_seeds(int64_t count);

}  // namespace trainledger::simulation
