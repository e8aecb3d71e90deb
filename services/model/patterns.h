#pragma once

#include "services/model/strings.h"

// The patterns by which a job says how its lines are read.
namespace trainledger {

inline constexpr size_t kMaxMetricPatterns = 16;
inline constexpr size_t kMaxMetricPatternBytes = 1024;

// Those of an annotation, which has one on each line.
std::vector<std::string_view> metric_patterns_in(std::string_view annotation);

// Why it cannot be used; empty if it can.
std::string fault_of_metric_pattern(std::string_view pattern);

}  // namespace trainledger
