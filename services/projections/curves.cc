#include "services/projections/curves.h"

#include "services/codec/writer.h"

namespace trainledger::projections {

void add_curve_rows(const Event& event, const std::vector<reduce::Point>& added, storage::Commit& commit) {
  std::map<std::pair<std::string_view, std::string_view>, std::string> curves;  // By name and source.
  for (const auto& point : added) {
    const Sample& sample = point.sample;
    const auto add = [&](std::string_view name, const std::string& value) {
      std::string& points = curves[{name, point.source}];
      points += points.empty() ? "[[" : ",[";
      for (const auto& number : {std::optional(sample.time), std::optional(point.attempt), sample.step}) {
        codec::write(points, number);
        points += ',';
      }
      codec::write(points, value);
      points += ']';
    };
    for (const auto& [name, value] : sample.metrics) add(name, value);
    if (sample.percentage && !sample.metrics.contains("progressPercentage"))
      add("progressPercentage", std::to_string(*sample.percentage));
  }
  for (const auto& [curve, points] : curves)
    commit.curves.push_back(
        {event.stream, std::string(curve.first), std::string(curve.second), event.position, points + "]"});
}

}  // namespace trainledger::projections
