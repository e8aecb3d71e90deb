#include "services/search/domain.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>
#include <numbers>
#include <numeric>
#include <ranges>

#include "services/model/strings.h"

namespace trainledger::search {
namespace {

constexpr uint64_t kSignBit = uint64_t{1} << 63;
constexpr uint64_t kLargest = std::numeric_limits<uint64_t>::max();
constexpr int kDigits = 6;

// Numbers the doubles in order, with one zero.
uint64_t ordinal_of(double value) {
  const auto magnitude = std::bit_cast<uint64_t>(std::abs(value));
  return value < 0 ? kSignBit - magnitude : kSignBit + magnitude;
}

double double_at(uint64_t ordinal) {
  return ordinal < kSignBit ? -std::bit_cast<double>(kSignBit - ordinal) : std::bit_cast<double>(ordinal - kSignBit);
}

// Newton's method from 0 never overshoots, since erf is concave on the side of the root.
double inverse_erf(double target) {
  double root = 0;
  for (int round = 0; round < 50; ++round) {
    const double error = target - std::erf(root);
    if (std::abs(error) < 1e-14) break;
    root += error * std::exp(root * root) / (2 * std::numbers::inv_sqrtpi);
  }
  return root;
}

Parameter with_indices(Parameter parameter) {
  if (parameter.choices.empty()) return parameter;
  std::vector<std::string> distinct;
  for (std::string& choice : parameter.choices) {
    if (std::ranges::find(distinct, choice) == distinct.end()) distinct.push_back(std::move(choice));
  }
  const auto last = static_cast<double>(distinct.size() - 1);
  return {.name = parameter.name,
          .choices = std::move(distinct),
          .ordered = parameter.ordered,
          .max = last,
          .step = 1,
          .integer = true};
}

}  // namespace

Axis::Axis(Parameter parameter) : parameter_(with_indices(std::move(parameter))), steps_(count_steps(parameter_)) {
  if (parameter_.integer) parameter_.step = std::max(parameter_.step, 1.0);
  if (size() == 1) return;
  const double margin = steps_ ? parameter_.step / 2 : 0;
  low_ = warp(parameter_.min - (parameter_.log ? std::min(margin, parameter_.min / 2) : margin));
  high_ = warp(nth(size() - 1) + margin);
}

uint64_t Axis::size() const { return 1 + (steps_ ? *steps_ : ordinal_of(parameter_.max) - ordinal_of(parameter_.min)); }

double Axis::nth(uint64_t index) const {
  return nearest_value(parameter_, steps_ ? std::fma(static_cast<double>(index), parameter_.step, parameter_.min)
                                          : double_at(ordinal_of(parameter_.min) + index));
}

// Halved so that the widest range's length is still a double.
double Axis::scale(double value) const { return parameter_.log ? std::log(value) : value / 2; }

double Axis::warp(double value) const {
  if (!parameter_.normal) return scale(value);
  const double first = scale(parameter_.min);
  const double last = scale(parameter_.max);
  return std::erf((scale(value) - std::midpoint(first, last)) / (last - first) * 6 / std::numbers::sqrt2);
}

double Axis::unwarp(double warped) const {
  if (parameter_.normal) {
    const double first = scale(parameter_.min);
    const double last = scale(parameter_.max);
    warped = std::midpoint(first, last) + inverse_erf(warped) * std::numbers::sqrt2 / 6 * (last - first);
  }
  return parameter_.log ? std::exp(warped) : warped * 2;
}

double Axis::value_at(double position) const {
  if (position <= 0) return nth(0);
  if (position >= 1) return nth(size() - 1);
  double value = unwarp(std::lerp(low_, high_, position));
  if (continuous()) {
    const double half_range = parameter_.max / 2 - parameter_.min / 2;
    const double magnitude = std::log10(parameter_.log ? std::fmin(value, half_range) : half_range);
    if (std::isfinite(magnitude)) value = round_decimals(value, kDigits - static_cast<int>(std::ceil(magnitude)));
  }
  return nearest_value(parameter_, value);
}

double Axis::position_of(double value) const {
  // The logarithms of neighbouring doubles may be equal.
  return high_ > low_ ? std::clamp((warp(value) - low_) / (high_ - low_), 0.0, 1.0) : 0.5;
}

double Axis::width_of(double value) const {
  if (continuous()) return 0;
  const double margin = parameter_.step / 2;
  return position_of(value + margin) - (value > parameter_.min ? position_of(value - margin) : 0);
}

std::string Axis::spell(double value) const {
  return parameter_.choices.empty() ? spell_value(parameter_, value) : parameter_.choices[static_cast<size_t>(value)];
}

std::optional<double> Axis::read(const std::string& spelt) const {
  const std::optional<std::string> value = canonical_value(parameter_, spelt);
  if (!value) return std::nullopt;
  if (parameter_.choices.empty()) return parse_number(*value);
  return static_cast<double>(std::ranges::find(parameter_.choices, *value) - parameter_.choices.begin());
}

Domain::Domain(const Space& space) {
  for (const Parameter& parameter : space) {
    Axis axis(parameter);
    if (const auto parent = std::ranges::find(axes_, parameter.parent, &Axis::name);
        !parameter.parent.empty() && parent != axes_.end()) {
      Condition& condition = conditions_[axes_.size()] = {static_cast<size_t>(parent - axes_.begin())};
      for (const std::string& choice : parameter.parent_choices)
        condition.values.push_back(parent->read(choice).value_or(-1));
    } else if (axis.size() == 1) {
      constants_.push_back(std::move(axis));
      continue;
    } else {
      roots_.push_back(axes_.size());
    }
    axes_.push_back(std::move(axis));
  }
  for (const Axis& axis : axes_) counts_.push_back(axis.size());
  for (size_t axis = axes_.size(); axis-- > 0;) {
    if (!is_parent(axis)) continue;
    counts_[axis] = 0;
    for (uint64_t value = 0; value < axes_[axis].size(); ++value)
      counts_[axis] += std::min(count(woken_by(axis, axes_[axis].nth(value))), kLargest - counts_[axis]);
  }
  size_ = count(roots_);
}

bool Domain::is_parent(size_t axis) const {
  return std::ranges::any_of(conditions_, [&](const auto& item) { return item.second.parent == axis; });
}

std::vector<size_t> Domain::woken_by(size_t axis, double value) const {
  std::vector<size_t> woken;
  for (const auto& [child, condition] : conditions_) {
    if (condition.parent == axis && std::ranges::count(condition.values, value) > 0) woken.push_back(child);
  }
  return woken;
}

uint64_t Domain::count(const std::vector<size_t>& axes) const {
  uint64_t product = 1;
  for (const size_t axis : axes) product = product > kLargest / counts_[axis] ? kLargest : product * counts_[axis];
  return product;
}

void Domain::set_nth(const std::vector<size_t>& axes, uint64_t index, Point& point) const {
  for (const size_t axis : std::views::reverse(axes)) {
    uint64_t within = index % counts_[axis];
    index /= counts_[axis];
    if (!is_parent(axis)) {
      point[axis] = axes_[axis].nth(within);
      continue;
    }
    for (uint64_t value = 0;; ++value) {
      const std::vector<size_t> woken = woken_by(axis, point[axis] = axes_[axis].nth(value));
      if (within < count(woken)) {
        set_nth(woken, within, point);
        break;
      }
      within -= count(woken);
    }
  }
}

Point Domain::nth(uint64_t index) const {
  Point point(axes_.size());
  set_nth(roots_, index, point);
  settle(point);
  return point;
}

bool Domain::is_idle(const Point& point, size_t axis) const {
  const auto found = conditions_.find(axis);
  if (found == conditions_.end()) return false;
  const Condition& condition = found->second;
  return std::ranges::count(condition.values, point[condition.parent]) == 0 || is_idle(point, condition.parent);
}

void Domain::settle(Point& point) const {
  for (const auto& [axis, condition] : conditions_) {
    if (is_idle(point, axis)) point[axis] = axes_[axis].nth(0);
  }
}

Point Domain::point_at(const Position& position) const {
  Point point(axes_.size());
  for (size_t axis = 0; axis < axes_.size(); ++axis) point[axis] = axes_[axis].value_at(position[axis]);
  settle(point);
  return point;
}

Position Domain::position_of(const Point& point) const {
  Position position(axes_.size());
  for (size_t axis = 0; axis < axes_.size(); ++axis)
    position[axis] = is_idle(point, axis) ? 0.5 : axes_[axis].position_of(point[axis]);
  return position;
}

Assignment Domain::spell(const Point& point) const {
  Assignment assignment;
  for (const Axis& axis : constants_) assignment[axis.name()] = axis.spell(axis.nth(0));
  for (size_t axis = 0; axis < axes_.size(); ++axis) {
    if (!is_idle(point, axis)) assignment[axes_[axis].name()] = axes_[axis].spell(point[axis]);
  }
  return assignment;
}

std::optional<Point> Domain::read(const Assignment& assignment) const {
  const auto value_of = [&](const Axis& axis) {
    const auto found = assignment.find(axis.name());
    return found == assignment.end() ? std::nullopt : axis.read(found->second);
  };
  if (!std::ranges::all_of(constants_, [&](const Axis& axis) { return value_of(axis).has_value(); }))
    return std::nullopt;
  Point point;
  for (const Axis& axis : axes_) {
    const std::optional<double> value = is_idle(point, point.size()) ? axis.nth(0) : value_of(axis);
    if (!value) return std::nullopt;
    point.push_back(*value);
  }
  return point;
}

}  // namespace trainledger::search
