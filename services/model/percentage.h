#pragma once

#include <algorithm>
#include <cstdint>

namespace trainledger {

// Whole, and from 0 to 100. `total` must be positive.
template <class Total>
int64_t percentage_of(double done, Total total) {
  return static_cast<int64_t>(std::clamp(100 * done / static_cast<double>(total), 0.0, 100.0));
}

}  // namespace trainledger
