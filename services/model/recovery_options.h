#pragma once

#include <array>
#include <optional>
#include <string>
#include <string_view>
#include "services/model/names.h"

namespace trainledger {

// A job, its runtime or its study may have these annotations.
inline constexpr std::array kRecoveryAnnotations = {names::kRecoveryAnnotation, names::kRecoveryLimitAnnotation,
                                                    names::kStallAnnotation, names::kStopOnAnnotation,
                                                    names::kMinNodesAnnotation};
inline constexpr int64_t kMaxRecoveryLimit = 1000;
inline constexpr const char* kLearnedRhythm = "auto";

// What is wrong with that value of one of them; empty if nothing is.
std::string fault_of_recovery_annotation(std::string_view name, std::string_view value);

// Whether the value of trainledger/stop-on has this word.
bool lists_word(std::string_view stop_on, std::string_view word);

}  // namespace trainledger
