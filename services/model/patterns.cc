#include "services/model/patterns.h"

#include <fmt/core.h>
#include <re2/re2.h>

namespace trainledger {

std::vector<std::string_view> metric_patterns_in(std::string_view annotation) {
  std::vector<std::string_view> patterns;
  for (const std::string_view line : split(annotation, '\n')) {
    if (!trim(line).empty()) patterns.push_back(trim(line));
  }
  return patterns;
}

std::string fault_of_metric_pattern(std::string_view pattern) {
  if (pattern.size() > kMaxMetricPatternBytes)
    return fmt::format("a pattern may have {} bytes", kMaxMetricPatternBytes);
  const RE2 expression(std::string(pattern), RE2::Quiet);
  if (!expression.ok()) return expression.error();
  if (expression.NamedCapturingGroups().empty() && expression.NumberOfCapturingGroups() < 2)
    return fmt::format("{} needs named groups, as in (?P<loss>\\S+), or two groups for a name and its value", pattern);
  return "";
}

}  // namespace trainledger
