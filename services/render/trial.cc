#include "services/render/trial.h"

#include <fmt/core.h>

#include "services/codec/codec.h"
#include "services/kinds/manifests.h"
#include "services/model/arguments.h"
#include "services/model/recovery_options.h"
#include "services/model/strings.h"
#include "services/render/merge.h"
#include "services/render/trial_template.h"
#include "services/render/validate.h"

namespace trainledger::render {
namespace {

constexpr size_t kMaxEnvEntries = 128;

// The upper-case spellings are left out if they do not all fit in the TrainJob.
Json job_from_optimization(const Json& study, const Assignment& assignment) {
  Json job = field(study, "spec", "trainJobTemplate");
  job["apiVersion"] = names::kTrainerApi;
  job["kind"] = names::kTrainJob;
  Json& env = job["spec"]["trainer"]["env"];
  const auto set = [](Json& list, const std::string& name, const std::string& value) {
    // Kubernetes would expand $(NAME), and reads $$ as one dollar.
    upsert(list, {{"name", names::kParameterVariable + name}, {"value", replace_all(value, "$", "$$")}});
  };
  for (const auto& [name, value] : assignment) set(env, name, value);
  Json both = env;
  for (const auto& [name, value] : assignment) {
    if (!assignment.contains(upper(name))) set(both, upper(name), value);
  }
  if (both.size() <= kMaxEnvEntries) env = std::move(both);
  return job;
}

StringMap trial_labels(const Json& study, const std::string& name) {
  StringMap labels = string_map(field(study, "metadata", "labels"));
  if (kind_of(study) == names::kOptimizationJob) {
    labels[names::kOptimizationJobLabel] = name_of(study);
  } else {
    labels[names::kExperimentLabel] = name_of(study);
    labels[names::kTrialLabel] = name;
  }
  return labels;
}

void own(const Json& study, Json& object) {
  if (!uid_of(study).empty()) object["metadata"]["ownerReferences"] = Json::array({owner_reference(study)});
}

}  // namespace

std::string trial_name(const Json& study, int64_t number) {
  constexpr std::string_view kLetters = "bcdfghjklmnpqrstvwxz2456789";
  constexpr uint64_t kNames = 282'429'536'481;  // 27^8
  constexpr uint64_t kStride = 4'294'967'291;   // A prime, so that no two numbers meet.
  constexpr size_t kMaxStem = 36;
  std::string name = name_of(study).substr(0, kMaxStem) + "-";
  uint64_t code = (stable_hash(uid_of(study)) % kNames + static_cast<uint64_t>(number) * kStride) % kNames;
  for (int i = 0; i < 8; ++i, code /= kLetters.size()) name += kLetters[code % kLetters.size()];
  return name;
}

std::optional<TemplateSource> template_source(const Json& study) {
  const Json& source = field(study, "spec", "trialTemplate", "configMap");
  if (source.is_null()) return std::nullopt;
  return TemplateSource{text(field(source, "configMapNamespace")), text(field(source, "configMapName")),
                        text(field(source, "templatePath")), namespace_of(study)};
}

std::string template_in(const Json& config_map, const TemplateSource& source) {
  const Json& found = field(config_map, "data", source.key);
  if (found.is_string()) return text(found);
  throw Error(Code::kNotFound, fmt::format("the trial template is missing: ConfigMap {}/{} {}", source.ns, source.name,
                                           config_map.is_null() ? "was not found" : "has no key " + source.key));
}

Json trial_job(const Json& study, const StudySpec& spec, const Trial& trial) {
  const bool katib = kind_of(study) == names::kExperiment;
  const std::string& name = trial.name;
  // A program need not know of conditions: it gets a value also for a parameter that does not count.
  Assignment assignment = trial.parameters;
  for (const Parameter& parameter : spec.space) {
    if (!parameter.parent.empty()) assignment.emplace(parameter.name, first_value(parameter));
  }
  try {
    Json job =
        katib ? fill_template(study, name, assignment, trial.template_text) : job_from_optimization(study, assignment);
    job["metadata"]["name"] = name;
    job["metadata"]["namespace"] = namespace_of(study);
    admit_trial_job(job);
    const StringMap labels = trial_labels(study, name);
    katib ? prepare_primary_pod(study, spec, trial, labels, job) : prepare_trainer(study, spec, trial, job);
    Json& metadata = job["metadata"];
    for (const auto& [key, value] : labels) metadata["labels"].emplace(key, value);
    metadata["labels"][names::kStudyLabel] = uid_of(study);
    metadata["annotations"][names::kMeasureAnnotation] = codec::encode(spec.measure);
    metadata["annotations"][names::kAssignmentAnnotation] = lines_of_assignment(trial.parameters);
    for (const char* key : kRecoveryAnnotations) {
      if (const std::string& value = annotation_of(study, key); !value.empty())
        metadata["annotations"].emplace(key, value);
    }
    admit_trial_job(job);
    own(study, job);
    return job;
  } catch (const Error& error) {
    throw template_error(study, error);
  }
}

Error template_error(const Json& study, const Error& error) {
  const char* path = kind_of(study) != names::kExperiment ? "spec.trainJobTemplate"
                     : template_source(study)             ? "spec.trialTemplate.configMap"
                                                          : "spec.trialTemplate.trialSpec";
  FieldErrors causes = error.causes().empty() ? FieldErrors{{"", error.what()}} : error.causes();
  for (FieldError& cause : causes) {
    if (!cause.field.starts_with("spec.trialTemplate."))
      cause.field = path + (cause.field.empty() ? "" : "." + cause.field);
  }
  return Error(causes);
}

Json sample_trial_job(const Json& study, const StudySpec& spec, const std::string& template_text) {
  Assignment assignment;
  for (const Parameter& parameter : spec.space) assignment[parameter.name] = first_value(parameter);
  return trial_job(study, spec,
                   {.name = trial_name(study, 1), .parameters = assignment, .template_text = template_text});
}

Json trial_object(const Json& study, const StudySpec& spec, const Assignment& assignment, Json job) {
  const Json& given = field(study, "spec");
  const std::string name = name_of(job);
  Json trial = {
      {"apiVersion", names::kKatibApi},
      {"kind", names::kTrial},
      {"metadata", {{"name", name}, {"namespace", namespace_of(study)}, {"labels", trial_labels(study, name)}}},
      {"spec", pick(field(given, "trialTemplate"),
                    {"primaryContainerName", "primaryPodLabels", "successCondition", "failureCondition"})}};
  job["metadata"].erase("ownerReferences");
  trial["spec"].update({{"parameterAssignments", assignment_list(spec, assignment)},
                        {"objective", field(given, "objective")},
                        {"metricsCollector", field(given, "metricsCollectorSpec")},
                        {"retainRun", spec.retains_jobs},
                        {"runSpec", std::move(job)}});
  own(study, trial);
  return trial;
}

Json adoption_patch(const Json& study, const StudySpec& spec, const std::string& name) {
  MeasureRule rule = spec.measure;
  rule.adopted = true;
  // Its pods have Katib's sidecar, or none.
  if (rule.container == names::kCollectorContainer)
    rule.container = text(field(study, "spec", "trialTemplate", "primaryContainerName"));
  Json patch;
  patch["metadata"]["labels"] = {
      {names::kExperimentLabel, name_of(study)}, {names::kTrialLabel, name}, {names::kStudyLabel, uid_of(study)}};
  patch["metadata"]["annotations"][names::kMeasureAnnotation] = codec::encode(rule);
  return patch;
}

Json stop_patch(const std::string& kind, const std::string& reason) {
  const std::string annotation = "/metadata/annotations/" + replace_all(names::kStoppedAnnotation, "/", "~1");
  return Json::array({Json{{"op", "add"}, {"path", annotation}, {"value", reason}},
                      Json{{"op", "add"}, {"path", (run_policy_path(kind) / "suspend").to_string()}, {"value", true}}});
}

}  // namespace trainledger::render
