#pragma once

#include "services/search/generator.h"
#include "services/search/history.h"

namespace trainledger::search {

// Finished trials, best first, for a study with several objectives. Each call looks at another part of the front, so
// that a sampler for one objective spreads its trials along it.
Records ranked_for_part_of_front(const Records& ranked, Generator& generator);

}  // namespace trainledger::search
