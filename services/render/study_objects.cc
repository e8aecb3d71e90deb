#include "services/render/study_objects.h"

#include "services/codec/objects.h"
#include "services/json/path.h"
#include "services/render/recovery.h"
#include "services/render/trial.h"

namespace trainledger::render {

std::pair<StudySpec, StudyDefaults> spec_of(const StudyObject& study) {
  const Json object = tree_of(study);
  StudySpec spec = read_study(object);
  Json defaulted = pick(object, {"apiVersion", "kind", "metadata", "spec"});
  if (spec.errors.empty()) defaulted["spec"] = spec_with_defaults(object);
  const Json patch = Json::diff(field(object, "spec"), field(defaulted, "spec"), "/spec");
  return {spec, {text_of(defaulted), patch.empty() ? JsonText() : text_of(patch)}};
}

Manifest job_of(const JsonText& study, const StudySpec& spec, const Trial& trial) {
  const auto job = codec::object_in<Manifest>(dump(trial_job(tree_of(study), spec, trial)));
  return trial.plan && job->kind == names::kBatchJob ? with_plan(job, *trial.plan) : job;
}

JsonText trial_object_of(const JsonText& study, const StudySpec& spec, const Trial& trial) {
  const Json object = tree_of(study);
  return text_of(trial_object(object, spec, trial.parameters, trial_job(object, spec, trial)));
}

JsonText adoption_of(const JsonText& study, const StudySpec& spec, const Trial& trial) {
  return text_of({{"owner", trial.object}, {"merge", adoption_patch(tree_of(study), spec, trial.name)}});
}

JsonText stop_of(const Trial& trial) { return text_of(stop_patch(trial.job_kind, trial.stop.reason)); }

bool meets_condition(const JobObject& job, const std::string& path) {
  return !path.empty() && path_matches(tree_of(job), path);
}

}  // namespace trainledger::render
