#pragma once

#include <cstdint>

#include "services/model/space.h"

namespace trainledger::search {

// An assignment as numbers, one an axis: a range's value, or a choice's index.
using Point = std::vector<double>;

// A place in the unit cube, where samplers work. Uniform positions give values their declared distribution.
using Position = std::vector<double>;

class Axis {
 public:
  explicit Axis(Parameter parameter);

  const std::string& name() const { return parameter_.name; }
  bool has_choices() const { return !parameter_.choices.empty(); }
  bool categorical() const { return !parameter_.choices.empty() && !parameter_.ordered; }
  bool continuous() const { return !steps_; }

  // The values in order. Those of a continuous range are all the doubles in it.
  uint64_t size() const;
  double nth(uint64_t index) const;

  // Continuous values are rounded to about a millionth of the range, so that they are short.
  double value_at(double position) const;
  double position_of(double value) const;
  // The length of the positions that give this value; 0 if continuous.
  double width_of(double value) const;

  std::string spell(double value) const;
  std::optional<double> read(const std::string& spelt) const;

 private:
  double scale(double value) const;
  double warp(double value) const;
  double unwarp(double warped) const;

  Parameter parameter_;  // With choices, its range is that of their indices.
  std::optional<uint64_t> steps_;
  double low_ = 0;  // Where the first and the last value's shares end, warped.
  double high_ = 0;
};

// A space as samplers see it. Parameters that have only one value are not among its axes. An axis whose condition does
// not hold is idle: it has its first value, in the middle of the cube, so that such points are all one.
class Domain {
 public:
  explicit Domain(const Space& space);

  const std::vector<Axis>& axes() const { return axes_; }
  size_t dimensions() const { return axes_.size(); }

  // The points in order, the last axis changing fastest. The size stops at the largest uint64_t.
  uint64_t size() const { return size_; }
  Point nth(uint64_t index) const;

  bool has_conditions() const { return !conditions_.empty(); }
  bool is_idle(const Point& point, size_t axis) const;
  // Gives the idle axes their first values.
  void settle(Point& point) const;

  Point point_at(const Position& position) const;
  Position position_of(const Point& point) const;

  Assignment spell(const Point& point) const;
  // Nothing if a parameter is missing or cannot take its value.
  std::optional<Point> read(const Assignment& assignment) const;

 private:
  struct Condition {
    size_t parent;
    std::vector<double> values;
  };

  bool is_parent(size_t axis) const;
  // The axes that this value of an axis wakes, and the number of points of some axes and all that they can wake.
  std::vector<size_t> woken_by(size_t axis, double value) const;
  uint64_t count(const std::vector<size_t>& axes) const;
  void set_nth(const std::vector<size_t>& axes, uint64_t index, Point& point) const;

  std::map<size_t, Condition> conditions_;  // By axis.
  std::vector<size_t> roots_;
  std::vector<uint64_t> counts_;  // By axis.
  std::vector<Axis> axes_;
  std::vector<Axis> constants_;
  uint64_t size_ = 1;
};

}  // namespace trainledger::search
