#include "services/engine/orphans.h"

namespace trainledger::engine {

void Orphans::hold(Observation seen, Millis now) {
  if (seen.owners.empty()) return;
  if (held_.size() >= capacity_) take(held_.begin()->first);
  for (const auto& owner : seen.owners) tickets_by_owner_.emplace(owner, next_ticket_);
  held_.emplace(next_ticket_++, Held{std::move(seen), now});
}

std::vector<Observation> Orphans::claim(const std::string& owner) {
  std::vector<Observation> claimed;
  while (true) {
    const auto next = tickets_by_owner_.lower_bound({owner, 0});
    if (next == tickets_by_owner_.end() || next->first != owner) return claimed;
    claimed.push_back(take(next->second));
  }
}

void Orphans::drop_before(Millis time) {
  while (!held_.empty() && held_.begin()->second.since < time) take(held_.begin()->first);
}

Observation Orphans::take(int64_t ticket) {
  Observation seen = std::move(held_.extract(ticket).mapped().seen);
  for (const auto& owner : seen.owners) tickets_by_owner_.erase({owner, ticket});
  return seen;
}

}  // namespace trainledger::engine
