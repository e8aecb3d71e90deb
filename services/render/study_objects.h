#pragma once

#include "services/model/job_object.h"
#include "services/model/study_object.h"
#include "services/model/study_spec.h"
#include "services/model/trial.h"

// The objects and patches that a study's reducer asks for, with no tree in sight.
namespace trainledger::render {

struct StudyDefaults {
  JsonText object;  // The study with its spec's defaults, and without a status.
  JsonText patch;   // The JSON Patch that fills them in; null if they are there.
};

std::pair<StudySpec, StudyDefaults> spec_of(const StudyObject& study);

// `study` is the object of its `StudyDefaults`. Both throw an Invalid error that names the study's field.
Manifest job_of(const JsonText& study, const StudySpec& spec, const Trial& trial);
JsonText trial_object_of(const JsonText& study, const StudySpec& spec, const Trial& trial);

// The body of an update that makes a job of Katib's a trial of ours, and of one that stops a trial's job.
JsonText adoption_of(const JsonText& study, const StudySpec& spec, const Trial& trial);
JsonText stop_of(const Trial& trial);

// Whether a template's successCondition or failureCondition holds; an empty one never does.
bool meets_condition(const JobObject& job, const std::string& path);

}  // namespace trainledger::render
