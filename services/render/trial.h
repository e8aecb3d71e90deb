#pragma once

#include "services/model/trial.h"
#include "services/render/study_spec.h"

// The objects of one trial.
namespace trainledger::render {

// Unlike any other of the study's, and short enough for the names of the job's pods.
std::string trial_name(const Json& study, int64_t number);

struct TemplateSource {
  std::string ns;
  std::string name;
  std::string key;
  std::string study_namespace;
};

// The ConfigMap that holds the study's template, unless that is inline.
std::optional<TemplateSource> template_source(const Json& study);

// Its text, from that ConfigMap or from null if there is none. Throws an Error that says what is missing.
std::string template_in(const Json& config_map, const TemplateSource& source);

// The admitted job. Throws an Invalid error that names the study's field.
Json trial_job(const Json& study, const StudySpec& spec, const Trial& trial);

// An error about a trial's job, as one about the study's template.
Error template_error(const Json& study, const Error& error);

// One with each parameter's first value, by which the template is checked.
Json sample_trial_job(const Json& study, const StudySpec& spec, const std::string& template_text = "");

// Katib's Trial for an Experiment's job.
Json trial_object(const Json& study, const StudySpec& spec, const Assignment& assignment, Json job);

// The merge patch that marks a job of Katib's as a trial of ours, so that it is watched and measured.
Json adoption_patch(const Json& study, const StudySpec& spec, const std::string& name);

// The JSON Patch that stops a trial's job, and says why: Pruned or Stopped. It needs the job to have annotations.
Json stop_patch(const std::string& kind, const std::string& reason);

}  // namespace trainledger::render
