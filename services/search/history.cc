#include "services/search/history.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <tuple>

namespace trainledger::search {

Standing standing_of(const Trial& trial) {
  using enum Trial::State;
  constexpr double kInfinity = std::numeric_limits<double>::infinity();
  const bool has_loss = trial.loss && std::isfinite(*trial.loss);
  if (trial.state == kRunning) return {kRunning};
  if (trial.state == kComplete && has_loss) return {kComplete, 0, *trial.loss};
  if (trial.state != kPruned) return {kFailed};
  if (trial.marks.empty()) return {kPruned, 0, has_loss ? *trial.loss : kInfinity};
  const Mark& last = trial.marks.back();
  return {kPruned, -last.at, std::isfinite(last.value) ? last.value : kInfinity};
}

bool better(const Record* left, const Record* right) {
  return std::tie(left->standing, left->number, left->point) < std::tie(right->standing, right->number, right->point);
}

bool History::tell(int64_t number, const Trial& trial) {
  const std::optional<Point> point = domain_.read(trial.assignment);
  const Standing standing = standing_of(trial);
  const auto known = own_.find(number);
  if (known == own_.end() ? !point
                          : point == known->second.point && standing == known->second.standing &&
                                trial.other_losses == known->second.other_losses)
    return false;

  if (point) ++holders_[*point];
  if (known != own_.end()) {
    unlist(known->second);
    if (const auto held = holders_.find(known->second.point); --held->second == 0) {
      holders_.erase(held);
      ++releases_;
    }
    own_.erase(known);
  }
  if (point) list(own_[number] = {number, standing, *point, domain_.position_of(*point), trial.other_losses});
  return true;
}

bool History::tell_earlier(const Trial& trial) {
  const std::optional<Point> point = domain_.read(trial.assignment);
  if (!point || trial.state == Trial::State::kRunning) return false;
  list(earlier_.emplace_back(Record{0, standing_of(trial), *point, domain_.position_of(*point), trial.other_losses}));
  return true;
}

std::span<const Record* const> History::usable() const {
  return {ranked_.begin(), std::ranges::partition_point(ranked_, [](const Record* item) { return !item->failed(); })};
}

Records History::running(size_t limit) const {
  Records newest;
  for (auto item = running_.rbegin(); item != running_.rend() && newest.size() < limit; ++item)
    newest.push_back(item->second);
  return newest;
}

void History::list(const Record& record) {
  if (record.running()) {
    running_[record.number] = &record;
  } else {
    ranked_.insert(std::ranges::lower_bound(ranked_, &record, better), &record);
  }
}

void History::unlist(const Record& record) {
  if (record.running()) {
    running_.erase(record.number);
  } else {
    ranked_.erase(std::ranges::lower_bound(ranked_, &record, better));
  }
}

}  // namespace trainledger::search
