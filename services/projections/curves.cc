#include "services/projections/curves.h"

#include <cmath>
#include "services/codec/writer.h"
#include "services/json/elements.h"
#include "services/model/error.h"

namespace trainledger::projections {
namespace {

CurvePoints each_once(CurvePoints points) {
  std::ranges::sort(points, {}, &CurvePoint::index);
  points.erase(std::ranges::unique(points, {}, &CurvePoint::index).begin(), points.end());
  return points;
}

// A JSON array of [time, attempt, step, value, index].
std::string text_of_points(const CurvePoints& points, bool with_indexes) {
  std::string text = "[";
  for (const CurvePoint& point : points) {
    text += text.size() == 1 ? "[" : ",[";
    for (const auto& number : {std::optional(point.time), std::optional(point.attempt), point.step}) {
      codec::write(text, number);
      text += ',';
    }
    codec::write(text, point.value);
    if (with_indexes) codec::write(text += ',', point.index);
    text += ']';
  }
  return text + "]";
}

}  // namespace

void Extremes::add(const CurvePoint& point) {
  if (!std::isfinite(point.number)) {
    if (!broken) broken = point;
    return;
  }
  if (!lowest || point.number < lowest->number) lowest = point;
  if (!highest || point.number > highest->number) highest = point;
}

CurvePoints Extremes::in_order() const {
  CurvePoints points;
  for (const auto* point : {&lowest, &highest, &broken}) {
    if (*point) points.push_back(**point);
  }
  return each_once(std::move(points));
}

CurvePoints points_in(const storage::CurveRow& row, int64_t first_index) {
  CurvePoints points;
  const auto read = [&](simdjson::dom::element given) {
    for (const simdjson::dom::array point : given.get_array()) {
      const simdjson::dom::element step = point.at(2);
      const std::string_view value = point.at(3);
      points.push_back({point.at(0), point.at(1), step.is_null() ? std::nullopt : std::optional(int64_t(step)),
                        std::string(value), row.level == 0 ? first_index++ : int64_t(point.at(4)),
                        parse_number(value).value_or(NAN)});
    }
  };
  try {
    if (!visit_root(row.points, read)) throw simdjson::simdjson_error(simdjson::TAPE_ERROR);
  } catch (const simdjson::simdjson_error&) {
    throw Error(Code::kInternal, "a stored curve is damaged; run `trainledger verify`");
  }
  return points;
}

CurvePoints head_of(const storage::Store& store, const std::string& stream, const storage::CurveName& curve,
                    Position until) {
  if (until == 0) return {};
  const auto rows =
      store.curves({.stream = stream, .curve = curve, .level = kHeadLevel, .until = until, .only_last = true});
  return rows.empty() ? CurvePoints() : points_in(rows.front());
}

void add_points(const std::vector<reduce::Point>& samples, NewPoints& curves, std::string_view metric) {
  for (const auto& [source, attempt, sample] : samples) {
    const auto add = [&](const std::string& name, const std::string& value) {
      if (metric.empty() || name == metric)
        curves[{name, source}].push_back(
            {sample.time, attempt, sample.step, value, 0, parse_number(value).value_or(NAN)});
    };
    for (const auto& [name, value] : sample.metrics) add(name, value);
    if (sample.percentage && !sample.metrics.contains("progressPercentage"))
      add("progressPercentage", std::to_string(*sample.percentage));
  }
}

CurveWriter::CurveWriter(const CurvePoints& head) {
  if (head.empty()) return;
  first_ = head.front();
  count_ = head.back().index + 1;
  for (const CurvePoint& point : head) {
    if (!first_broken_ && !std::isfinite(point.number)) first_broken_ = point;
    int64_t level = 1;
    while (level <= kTopLevel && point.index < count_ - count_ % run_length(level)) ++level;
    if (level <= kTopLevel) open_.at(level).add(point);
  }
}

void CurveWriter::write(CurvePoints points, storage::CurveRow row, storage::HistoryRows& rows) {
  std::map<int64_t, CurvePoints> levels;
  for (CurvePoint& point : points) {
    point.index = count_++;
    if (!first_) first_ = point;
    if (!first_broken_ && !std::isfinite(point.number)) first_broken_ = point;
    open_[1].add(point);
    for (int64_t level = 1; level <= kTopLevel && count_ % run_length(level) == 0; ++level) {
      for (const CurvePoint& extreme : std::exchange(open_.at(level), {}).in_order()) {
        levels[level].push_back(extreme);
        if (level < kTopLevel) open_.at(level + 1).add(extreme);
      }
    }
  }
  CurvePoints head = {*first_, first_broken_.value_or(*first_), points.back()};
  for (const Extremes& run : open_) std::ranges::move(run.in_order(), std::back_inserter(head));
  levels[kHeadLevel] = each_once(std::move(head));
  levels[0] = std::move(points);
  for (const auto& [level, of_level] : levels) {
    row.level = level;
    row.points = text_of_points(of_level, /*with_indexes=*/level != 0);
    rows.curves.push_back(row);
  }
}

}  // namespace trainledger::projections
