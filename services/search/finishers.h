#pragma once

#include <set>

#include "services/search/pruner.h"

namespace trainledger::search {

// What the complete trials showed at one place of their curves, against how they ended.
class Finishers {
 public:
  // These pass over a trial that is not complete.
  void add(const Observation& observation);
  void remove(const Observation& observation);

  bool are_too_few() const;

  // Whether a trial with this value here has a fair chance to end below the best of them.
  bool might_be_beaten_from(double value) const;

 private:
  std::multiset<std::pair<double, double>> by_loss_;  // Each with its value here.
};

}  // namespace trainledger::search
