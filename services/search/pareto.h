#pragma once

#include "services/search/generator.h"
#include "services/search/history.h"

namespace trainledger::search {

// Finished trials, best first, for a study with several objectives: those of the Pareto front by what each adds to its
// hypervolume, then those of the front behind it, and so on until `wanted` are in order.
Records ranked_by_fronts(const Records& ranked, size_t wanted, Generator& generator);

}  // namespace trainledger::search
