#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <numbers>
#include <numeric>
#include <span>

namespace trainledger::search {

// SplitMix64. The standard library's distributions are not used because they differ between its implementations.
class Generator {
 public:
  // A seed's streams are unrelated to each other.
  Generator(uint64_t seed, uint64_t stream) : state_(mix(mix(seed + kIncrement) + stream)) {}

  uint64_t bits() { return mix(state_ += kIncrement); }
  uint64_t below(uint64_t limit) { return bits() % limit; }
  double uniform() { return static_cast<double>(bits() >> 11) * 0x1p-53; }

  double normal() {
    const double radius = std::sqrt(-2 * std::log(1 - uniform()));
    return radius * std::cos(2 * std::numbers::pi * uniform());
  }

 private:
  static constexpr uint64_t kIncrement = 0x9e3779b97f4a7c15;

  static uint64_t mix(uint64_t word) {
    word = (word ^ (word >> 30)) * 0xbf58476d1ce4e5b9;
    word = (word ^ (word >> 27)) * 0x94d049bb133111eb;
    return word ^ (word >> 31);
  }

  uint64_t state_;
};

// The index of the weight that lies at `share`, from 0 to 1, of their sum.
inline size_t pick(std::span<const double> weights, double share) {
  double left = share * std::accumulate(weights.begin(), weights.end(), 0.0);
  size_t index = 0;
  while (index + 1 < weights.size() && left >= weights[index]) left -= weights[index++];
  return index;
}

}  // namespace trainledger::search
