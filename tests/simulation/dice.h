#pragma once

#include <cstdint>
#include <iterator>
#include <random>
#include <stdexcept>

namespace trainledger::simulation {

// The one source of chance. It avoids the standard distributions, which differ between libraries.
class Dice {
 public:
  explicit Dice(uint64_t seed) : engine_(seed) {}

  int64_t below(int64_t limit) { return static_cast<int64_t>(engine_() % static_cast<uint64_t>(limit)); }
  bool percent(int64_t chance) { return below(100) < chance; }
  const auto& one_of(const auto& items) { return *std::next(items.begin(), below(std::ssize(items))); }

 private:
  std::mt19937_64 engine_;
};

// A broken promise.
struct Violation : std::logic_error {
  using std::logic_error::logic_error;
};

}  // namespace trainledger::simulation
