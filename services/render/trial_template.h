#pragma once

#include "services/model/study_spec.h"
#include "services/model/trial.h"
#include "services/render/study_spec.h"

// An Experiment's trialTemplate. Private to this library. Both functions throw what is wrong with it.
namespace trainledger::render {

// The template with its placeholders replaced.
Json fill_template(const Json& experiment, const std::string& trial, const Assignment& assignment,
                   const std::string& template_text);

// Does to an admitted job what Katib's webhook does to its pods: labels, KATIB_TRIAL_NAME, and the shell around the
// command.
void prepare_primary_pod(const Json& experiment, const StudySpec& spec, const Trial& trial, const StringMap& labels,
                         Json& job);
// Likewise for an OptimizationJob's trial.
void prepare_trainer(const Json& study, const StudySpec& spec, const Trial& trial, Json& job);

}  // namespace trainledger::render
