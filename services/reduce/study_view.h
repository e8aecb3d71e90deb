#pragma once

#include "services/reduce/study.h"

// Studies and trials as the REST API and `replay` show them (api/openapi.yaml).
namespace trainledger::reduce {

inline constexpr std::array kStudyPhases = {"Pending", "Running", "Succeeded", "Failed"};
inline constexpr std::array kTrialPhases = {"Pending", "Running", "Succeeded", "Failed", "Pruned", "Killed"};

Json study_view(const Study& study);
Json trial_view(const Trial& trial, const render::StudySpec& spec);

}  // namespace trainledger::reduce
