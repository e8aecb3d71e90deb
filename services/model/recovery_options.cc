#include "services/model/recovery_options.h"

#include <fmt/core.h>
#include <algorithm>
#include "services/model/strings.h"
#include "services/model/time.h"

namespace trainledger {

std::string fault_of_recovery_annotation(std::string_view name, std::string_view value) {
  if (name == names::kRecoveryAnnotation)
    return value == "true" || value == "false" ? "" : R"(must be "true" or "false")";
  if (name == names::kStallAnnotation)
    return value == kLearnedRhythm || parse_duration(value) ? ""
                                                            : "must be auto, a duration such as 20m, or 0 for never";
  if (name == names::kMinNodesAnnotation) return parse_integer(value) > 0 ? "" : "must be a positive whole number";
  if (name == names::kRecoveryLimitAnnotation) {
    const int64_t limit = parse_integer(value).value_or(-1);
    return limit >= 0 && limit <= kMaxRecoveryLimit
               ? ""
               : fmt::format("must be a whole number from 0 to {}", kMaxRecoveryLimit);
  }
  const auto is_known = [](std::string_view word) { return trim(word) == "diverged" || trim(word) == "slow"; };
  return value == "none" || std::ranges::all_of(split(value, ','), is_known)
             ? ""
             : "must be diverged, slow, both with a comma, or none";
}

bool lists_word(std::string_view stop_on, std::string_view word) {
  return std::ranges::count(split(stop_on, ','), word, trim) > 0;
}

}  // namespace trainledger
