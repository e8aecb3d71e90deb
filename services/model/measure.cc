#include "services/model/measure.h"

#include <algorithm>
#include <cmath>
#include <set>

#include "services/model/strings.h"

namespace trainledger {
namespace {

int64_t next_mark(const MeasureRule& rule, const std::vector<Mark>& marks) {
  if (marks.empty()) return rule.first_mark;
  const double grown = std::clamp(static_cast<double>(marks.back().at) * rule.mark_factor, 0.0, 1e18);
  return std::max<int64_t>(marks.back().at + 1, std::llround(grown));
}

}  // namespace

std::optional<double> finite_number(std::string_view input) {
  const auto number = parse_number(input);
  return number && std::isfinite(*number) ? number : std::nullopt;
}

std::string_view non_finite_word(std::string_view value) {
  const double number = parse_number(value).value_or(0);
  return std::isnan(number) ? "NaN" : std::isinf(number) ? "infinite" : "";
}

void Measurement::add(const MeasureRule& rule, const Sample& sample, bool overtaken) {
  const bool repeats =
      std::ranges::any_of(sample.metrics, [&](const auto& metric) { return epoch_names.contains(metric.first); });
  if (repeats || (sample.step && epoch_step && sample.step != epoch_step)) {
    epoch_names.clear();
    epoch_step.reset();
    epoch_has_min = epoch_has_max = false;
  }
  if (sample.step) epoch_step = sample.step;
  for (const auto& [name, value] : sample.metrics) {
    const bool is_objective = name == rule.objective;
    if (ranges.size() >= kMaxMetrics && !is_objective && !ranges.contains(name) &&
        std::ranges::count(rule.metrics, name) == 0)
      continue;
    epoch_names.insert(name);
    Range& range = ranges[name];
    if (!overtaken || range.latest.empty()) range.latest = value;
    const auto number = finite_number(value);
    if (number && (range.min.empty() || number < finite_number(range.min))) {
      range.min = value;
      epoch_has_min = epoch_has_min || is_objective;
    }
    if (number && (range.max.empty() || number > finite_number(range.max))) {
      range.max = value;
      epoch_has_max = epoch_has_max || is_objective;
    }
  }
  for (const auto& [open, values] : {std::pair(epoch_has_min, &at_min), std::pair(epoch_has_max, &at_max)}) {
    if (!open) continue;
    for (const auto& [name, range] : ranges) {
      const auto given = sample.metrics.find(name);
      (*values)[name] = given != sample.metrics.end() ? given->second : range.latest;
    }
  }

  if (!sample.metrics.contains(rule.objective)) return;
  const Range& range = ranges.at(rule.objective);
  const auto value = finite_number(sample.metrics.at(rule.objective));
  ++reports;
  if (value) {
    const auto count = static_cast<double>(++finite_reports);
    mean = mean - mean / count + *value / count;  // In this order it cannot overflow.
  }
  const int64_t reached = rule.in_steps ? sample.step.value_or(reports) : reports;
  while (rule.first_mark > 0 && marks.size() < kMaxMarks) {
    const int64_t at = next_mark(rule, marks);
    if (at > reached || (rule.marks_below != 0 && at >= rule.marks_below)) break;
    marks.push_back({at, value, finite_number(rule.maximize ? range.max : range.min),
                     finite_reports > 0 ? std::optional(mean) : std::nullopt});
  }
}

}  // namespace trainledger
