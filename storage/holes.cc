#include "storage/holes.h"

namespace trainledger::storage {

void Holes::pass(Position first, Position last) {
  if (first > last_ + 1) missing_.emplace_back(last_ + 1, first - 1);
  last_ = last;
}

void Holes::explain(const LogPruned& pruned) {
  for (const auto& [first, last] : pruned.holes) explained_[first] = last;
}

std::optional<Holes::Loss> Holes::first_loss() const {
  for (const auto& [first, last] : missing_) {
    for (Position next = first; next <= last;) {
      const auto found = explained_.find(next);
      if (found == explained_.end() || found->second < next || found->second > last)
        return Loss{next, first - 1, last + 1};
      next = found->second + 1;
    }
  }
  return std::nullopt;
}

}  // namespace trainledger::storage
