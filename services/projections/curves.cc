#include "services/projections/curves.h"

namespace trainledger::projections {

void add_curve_rows(const Event& event, const std::vector<reduce::Point>& added, storage::Commit& commit) {
  std::map<std::pair<std::string, std::string>, Json> curves;
  for (const auto& point : added) {
    const Sample& sample = point.sample;
    const auto add = [&](const std::string& name, const std::string& value) {
      curves[{name, point.source}].push_back(Json::array({sample.time, point.attempt, sample.step, value}));
    };
    for (const auto& [name, value] : sample.metrics) add(name, value);
    if (sample.percentage && !sample.metrics.contains("progressPercentage"))
      add("progressPercentage", std::to_string(*sample.percentage));
  }
  for (const auto& [curve, points] : curves)
    commit.curves.push_back({event.stream, curve.first, curve.second, event.position, dump(points)});
}

}  // namespace trainledger::projections
