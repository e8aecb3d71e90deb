#pragma once

#include "services/search/search.h"

namespace trainledger::search {

// A mark as a pruner sees it. Its numbers are finite or infinity.
struct Observation {
  int64_t trial = 0;
  std::optional<double> loss;  // The trial's, if it is complete.
  Mark mark;
};

class Pruner {
 public:
  virtual ~Pruner() = default;

  virtual void add(const Observation& observation) = 0;
  // These two take only what was added.
  virtual void remove(const Observation& observation) = 0;
  virtual std::optional<std::string> judge(const Observation& observation) const = 0;
};

// Null if the method names none.
std::unique_ptr<Pruner> make_pruner(const Method& method);

}  // namespace trainledger::search
