#include "services/search/domain.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>
#include <numbers>
#include <numeric>

#include "services/model/strings.h"

namespace trainledger::search {
namespace {

constexpr uint64_t kSignBit = uint64_t{1} << 63;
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
  constexpr uint64_t kLargest = std::numeric_limits<uint64_t>::max();
  for (const Parameter& parameter : space) {
    Axis axis(parameter);
    const uint64_t values = axis.size();
    size_ = size_ > kLargest / values ? kLargest : size_ * values;
    (values == 1 ? constants_ : axes_).push_back(std::move(axis));
  }
}

Point Domain::nth(uint64_t index) const {
  Point point(axes_.size());
  for (size_t axis = axes_.size(); axis-- > 0;) {
    point[axis] = axes_[axis].nth(index % axes_[axis].size());
    index /= axes_[axis].size();
  }
  return point;
}

Point Domain::point_at(const Position& position) const {
  Point point(axes_.size());
  for (size_t axis = 0; axis < axes_.size(); ++axis) point[axis] = axes_[axis].value_at(position[axis]);
  return point;
}

Position Domain::position_of(const Point& point) const {
  Position position(axes_.size());
  for (size_t axis = 0; axis < axes_.size(); ++axis) position[axis] = axes_[axis].position_of(point[axis]);
  return position;
}

Assignment Domain::spell(const Point& point) const {
  Assignment assignment;
  for (const Axis& axis : constants_) assignment[axis.name()] = axis.spell(axis.nth(0));
  for (size_t axis = 0; axis < axes_.size(); ++axis) assignment[axes_[axis].name()] = axes_[axis].spell(point[axis]);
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
    const std::optional<double> value = value_of(axis);
    if (!value) return std::nullopt;
    point.push_back(*value);
  }
  return point;
}

}  // namespace trainledger::search
