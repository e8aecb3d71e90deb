#pragma once

#include <cmath>
#include <vector>

#include "services/search/generator.h"

namespace trainledger::search {

// The level, from 0, at which Hyperband starts this trial. Its brackets cost about the same, so the one with s
// halvings ahead gets trials in proportion to factor^s / (s + 1). Multiples of the golden ratio interleave them evenly.
inline size_t bracket_of(int64_t number, size_t levels, double factor) {
  std::vector<double> shares(levels);
  for (size_t level = 0; level < levels; ++level)
    shares[level] = std::pow(factor, -static_cast<double>(level)) / static_cast<double>(levels - level);
  return pick(shares, std::fmod(static_cast<double>(number - 1) * std::numbers::phi, 1.0));
}

}  // namespace trainledger::search
