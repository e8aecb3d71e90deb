#pragma once

#include "services/model/event.h"

namespace trainledger::storage {

// Tells the positions that pruning left out of a log from those that were lost. The record of a hole comes after it.
class Holes {
 public:
  // Each run of events that are there, in order.
  void pass(Position first, Position last);
  void explain(const LogPruned& pruned);

  struct Loss {
    Position position;
    Position before;  // The events around it.
    Position after;
  };
  std::optional<Loss> first_loss() const;

 private:
  Position last_ = 0;
  std::vector<std::pair<Position, Position>> missing_;  // Both ends included.
  std::map<Position, Position> explained_;
};

}  // namespace trainledger::storage
