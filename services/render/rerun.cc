#include "services/render/rerun.h"

#include <fmt/core.h>
#include <re2/re2.h>

#include "services/json/quantity.h"
#include "services/kinds/legacy.h"
#include "services/render/draft.h"

namespace trainledger::render {
namespace {

constexpr size_t kMaxRerunStem = 36;

void erase_keys(Json& object, const char* part, std::initializer_list<const char*> keys) {
  if (!field(object, part).is_object()) return;
  for (const char* key : keys) object[part].erase(key);
  if (object[part].empty()) object.erase(part);
}

void erase_entries(Json& object, const char* part, const char* key,
                   const std::function<bool(const std::string&)>& test) {
  if (!field(object, part).is_array()) return;
  std::erase_if(object[part].get_ref<Json::array_t&>(), [&](const Json& item) { return test(text(field(item, key))); });
  if (object[part].empty()) object.erase(part);
}

void erase_trial_labels(Json& metadata) {
  erase_keys(metadata, "labels",
             {names::kStudyLabel, names::kExperimentLabel, names::kTrialLabel, names::kOptimizationJobLabel});
}

std::vector<Json*> replica_templates(Json& job) {
  std::vector<Json*> templates;
  for (const auto& replicas : legacy::replicas_of(job))
    templates.push_back(&job["spec"][legacy::framework_of(job).replica_map][replicas.key]["template"]);
  return templates;
}

void change_arguments(Json& program, const RunChanges& changes) {
  Words words;
  for (const Json& word : field(program, "command")) words.push_back(text(word));
  if (words.empty()) words.emplace_back();  // For the image's own command.
  const size_t lead = std::min<size_t>(field(program, "command").size(), 1);
  for (const Json& word : field(program, "args")) words.push_back(text(word));
  if (is_shell_script(words))
    throw Error(FieldErrors{{"arguments", "the job's command is a shell script, whose arguments cannot be changed"}});
  Words overrides = changes.arguments;
  for (const auto& [name, value] : changes.parameters) overrides.push_back(fmt::format("--{}={}", name, value));
  std::ranges::transform(overrides, overrides.begin(), without_expansion);
  words = overridden(std::move(words), overrides);
  if (lead > 0) program["command"] = Json::array({words.front()});
  program["args"] = Words(words.begin() + 1, words.end());
}

void change_gpus(Json& resources, int64_t count) {
  const std::string name = or_else(requested_gpus(resources).resource, "nvidia.com/gpu");
  resources["limits"][name] = std::to_string(count);
  if (field(resources, "requests").contains(name)) resources["requests"][name] = std::to_string(count);
}

}  // namespace

std::vector<Json*> programs_in(Json& job) {
  if (kind_of(job) == names::kTrainJob) return {&job["spec"]["trainer"]};
  if (!is_legacy_kind(kind_of(job))) return {&job["spec"]["template"]["spec"]["containers"][0]};
  std::vector<Json*> programs;
  for (const auto& replicas : legacy::replicas_of(job)) {
    Json& pod = job["spec"][legacy::framework_of(job).replica_map][replicas.key]["template"];
    // MPI's Workers only wait for the launcher.
    if (kind_of(job) == names::kMpiJob && replicas.first_rank > 0) break;
    if (Json* main = find_entry(pod["spec"]["containers"], replicas.main_container)) programs.push_back(main);
  }
  return programs;
}

Json manifest_of(const Json& object) {
  Json manifest = pick(object, {"apiVersion", "kind", "spec"});
  Json& metadata = manifest["metadata"] =
      pick(field(object, "metadata"), {"name", "namespace", "labels", "annotations"});
  erase_keys(metadata, "annotations",
             {names::kLastApplied, names::kStoppedAnnotation, names::kMeasureAnnotation, names::kAssignmentAnnotation});
  return manifest;
}

void change_run(Json& job, const RunChanges& changes) {
  const bool is_train_job = kind_of(job) == names::kTrainJob;
  if (!is_train_job && (changes.nodes || !changes.runtime.empty()))
    throw Error(FieldErrors{{changes.nodes ? "nodes" : "runtime", "can be changed only in a TrainJob"}});
  if (!changes.runtime.empty()) job["spec"]["runtimeRef"] = {{"name", changes.runtime}};
  if (!changes.name.empty()) {
    job["metadata"].erase("generateName");
    job["metadata"]["name"] = changes.name;
  }
  for (Json* program : programs_in(job)) {
    if (!changes.image.empty()) (*program)["image"] = changes.image;
    if (changes.nodes) (*program)["numNodes"] = *changes.nodes;
    if (changes.gpus) change_gpus((*program)[is_train_job ? "resourcesPerNode" : "resources"], *changes.gpus);
    for (const auto& [name, value] : changes.env) set_env(*program, name, without_expansion(value));
    if (!changes.arguments.empty() || !changes.parameters.empty()) change_arguments(*program, changes);
  }
  if (is_train_job && job["spec"]["trainer"].is_null()) job["spec"].erase("trainer");
}

Json rerun_of(const Json& job, const RunChanges& changes) {
  static const RE2 kGeneratedEnd(R"(-[a-z0-9]{5,8}$)");
  if (!is_training_kind(kind_of(job)))
    throw Error(Code::kConflict, "a trial that is a batch Job runs only within its Experiment");
  Json again = manifest_of(job);
  Json& metadata = again["metadata"];
  std::string stem = name_of(job);
  if (!label_of(job, names::kStudyLabel).empty() || !annotation_of(job, names::kRerunAnnotation).empty() ||
      !text(field(job, "metadata", "generateName")).empty())
    RE2::Replace(&stem, kGeneratedEnd, "");
  metadata.erase("name");
  metadata["generateName"] = stem.substr(0, kMaxRerunStem) + "-";
  metadata["annotations"][names::kRerunAnnotation] = name_of(job);
  erase_trial_labels(metadata);
  if (run_policy(again).is_object()) again[run_policy_path(kind_of(job))].erase("suspend");
  erase_entries(again["spec"], "runtimePatches", "manager", [](const std::string& manager) {
    return manager == "trainledger/trial" || manager.starts_with("kueue.x-k8s.io");
  });
  for (Json* pod : is_legacy_kind(kind_of(job)) ? replica_templates(again) : std::vector<Json*>()) {
    if (pod->contains("metadata")) erase_trial_labels((*pod)["metadata"]);
  }
  for (Json* program : programs_in(again))
    erase_entries(*program, "env", "name", [](const std::string& name) { return name == "KATIB_TRIAL_NAME"; });
  change_run(again, changes);
  return again;
}

Json extended(const Json& study, int64_t more) {
  Json manifest = manifest_of(study);
  const char* budget = kind_of(study) == names::kExperiment ? "maxTrialCount" : "numTrials";
  if (!field(study, "spec", budget).is_number())
    throw Error(Code::kConflict, fmt::format("study {} has no limit of trials to raise", name_of(study)));
  double combinations = 1;
  for (const Json& parameter : field(study, "spec", "parameters"))
    combinations *= static_cast<double>(field(parameter, "feasibleSpace", "list").size() +
                                        field(parameter, "searchSpace", "categorical", "choices").size());
  if (combinations > 0 && combinations <= static_cast<double>(integer(study["spec"][budget])))
    throw Error(Code::kConflict, fmt::format("study {} has room for all {} combinations of its parameters already",
                                             name_of(study), combinations));
  manifest["spec"][budget] = integer(study["spec"][budget]) + more;
  return manifest;
}

}  // namespace trainledger::render
