#include "services/render/trial_template.h"

#include <fmt/core.h>
#include <re2/re2.h>

#include <set>

#include "services/json/utf8.h"
#include "services/kinds/legacy.h"
#include "services/model/strings.h"
#include "services/render/collectors.h"
#include "services/render/merge.h"
#include "services/render/population.h"
#include "services/render/rules.h"
#include "services/render/yaml.h"

namespace trainledger::render {
namespace {

constexpr const char* kMetricsVolume = "metrics-volume";
constexpr const char* kContainerField = "spec.trialTemplate.primaryContainerName";

// In one pass, so that a value which looks like a placeholder stays as it is.
class Substitution {
 public:
  explicit Substitution(StringMap values) : values_(std::move(values)) {}

  std::string apply(std::string_view input) {
    constexpr std::string_view kOpening = "${trialParameters.";
    std::string output;
    for (size_t at = input.find(kOpening); at != std::string_view::npos; at = input.find(kOpening)) {
      const size_t end = input.find('}', at);
      if (end == std::string_view::npos) break;
      const std::string name(input.substr(at + kOpening.size(), end - at - kOpening.size()));
      const auto found = values_.find(name);
      output.append(input.substr(0, at)).append(found == values_.end() ? "" : found->second);
      input.remove_prefix(end + 1);
      used_.insert(name);
    }
    return output.append(input);
  }

  Json apply_within(const Json& value) {
    if (!value.is_structured()) return value.is_string() ? Json(apply(text(value))) : value;
    Json result = value.is_array() ? Json::array() : Json::object();
    for (const auto& item : value.items()) {
      Json inner = apply_within(item.value());
      value.is_array() ? result.push_back(std::move(inner)) : void(result[apply(item.key())] = std::move(inner));
    }
    return result;
  }

  void check_use() const {
    Rules rules;
    const char* path = "spec.trialTemplate.trialParameters";
    for (const auto& name : used_)
      rules.require(values_.contains(name), path,
                    fmt::format("lacks \"{}\", which the template uses", shorten(name, 64)));
    for (const auto& [name, value] : values_)
      rules.require(used_.contains(name), path,
                    fmt::format("the template does not use ${{trialParameters.{}}}", shorten(name, 64)));
    rules.finish();
  }

 private:
  StringMap values_;
  std::set<std::string> used_;
};

Json read_one_object(const std::string& yaml) {
  auto documents = read_yaml(yaml, "the template");
  if (documents.size() != 1 || !documents.front().value.is_object())
    throw Error(Code::kBadRequest, "the template must be one object");
  return std::move(documents.front().value);
}

std::string referenced_metadata(const std::string& reference, const Json& experiment, const std::string& trial,
                                const Json& job) {
  static const RE2 kReference(R"(\$\{trialSpec\.(\w+)(?:\[(.+)\])?\})");
  std::string part, key;
  RE2::FullMatch(reference, kReference, &part, &key);
  if (part == "Name") return trial;
  if (part == "Namespace") return namespace_of(experiment);
  if (part == "Kind") return kind_of(job);
  if (part == "APIVersion") return text(field(job, "apiVersion"));
  const Json& value = field(field(job, "metadata", lower(part)), key);
  if (value.is_string()) return text(value);
  throw Error(FieldErrors{
      {"spec.trialTemplate.trialParameters", fmt::format("the template has nothing for {}", shorten(reference, 100))}});
}

// Splits and unquotes as a shell does, and expands nothing.
Json shell_words(std::string_view line) {
  Json words = Json::array();
  std::optional<std::string> word;
  char quote = 0;
  for (size_t i = 0; i <= line.size(); ++i) {
    if (i == line.size() || (quote == 0 && contains(" \t\n", line.substr(i, 1)))) {
      if (word) words.push_back(*std::exchange(word, std::nullopt));
      continue;
    }
    if (!word) word.emplace();
    const char c = line[i];
    const bool escapes =
        c == '\\' && i + 1 < line.size() && (quote == 0 || (quote == '"' && contains("\"\\$`", line.substr(i + 1, 1))));
    if (escapes) {
      *word += line[++i];
    } else if (c == quote || (quote == 0 && (c == '"' || c == '\''))) {
      quote = quote == 0 ? c : '\0';
    } else {
      *word += c;
    }
  }
  return words;
}

// Where the script begins, if the words start a shell on one: `/bin/sh -c`, `env bash -euo pipefail -c`.
std::optional<std::vector<std::string>::iterator> script_in(std::vector<std::string>& words) {
  static const RE2 kLead(R"((\S*/)?env|\w+=.*)");
  static const RE2 kShell(R"((\S*/)?(ba|da|a|k|z)?sh)");
  static const RE2 kScriptOption("-[a-zA-Z]*c[a-zA-Z]*");
  static const RE2 kOption(R"([-+]-?[a-zA-Z-]*|pipefail|errexit|nounset|xtrace)");
  const auto is_a = [](const RE2& pattern) {
    return [&pattern](const std::string& word) { return RE2::FullMatch(word, pattern); };
  };
  const auto shell = std::ranges::find_if_not(words, is_a(kLead));
  if (shell == words.end() || !is_a(kShell)(*shell) || contains(words.front(), "=")) return std::nullopt;
  const auto script = std::find_if_not(shell + 1, words.end(), is_a(kOption));
  return std::any_of(shell + 1, script, is_a(kScriptOption)) ? std::optional(script) : std::nullopt;
}

// Manifests written for Katib count on this: several flags in one argument, quotes around JSON, && between commands.
void wrap_in_shell(Json& container, const std::string& metrics_file) {
  std::vector<std::string> words;
  // Without a command the image decides what runs, and torchtune's is known to its runtime by its words.
  const Json& command = field(container, "command");
  const bool wraps = !command.empty() && command.front() != "tune";
  for (const Json& word : wraps ? command : Json()) words.push_back(text(word));
  for (const Json& word : field(container, "args")) words.push_back(text(word));
  if (!wraps) {
    if (!metrics_file.empty())
      throw Error(FieldErrors{{kContainerField, "with the File collector, this container needs a command"}});
    if (!words.empty()) container["args"] = shell_words(join(words, " "));
    return;
  }
  const auto script = script_in(words);
  container["command"] = script ? Json(std::vector(words.begin(), *script)) : Json{"sh", "-c"};
  if (script) words.erase(words.begin(), *script);

  // What follows a script that asks for its arguments is not part of it.
  static const RE2 kArgument(R"(\$\{?[\d@*])");
  if (!script || words.empty() || !RE2::PartialMatch(words.front(), kArgument)) words = {join(words, " ")};
  if (!metrics_file.empty()) words.front().insert(0, fmt::format("ln -sf /dev/stdout {} || exit; ", metrics_file));
  container["args"] = words;
}

// A batch Job's only template; of a job of replicas, that of those whose output is read.
Json& primary_template(const Json& given, Json& job) {
  if (!is_legacy_kind(kind_of(job))) return job["spec"]["template"];
  const auto all = legacy::replicas_of(job);
  const auto named =
      std::ranges::find(all, text(field(given, "primaryPodLabels", names::kReplicaTypeLabel)), &Replicas::type);
  return job["spec"][legacy::framework_of(job).replica_map][(named != all.end() ? *named : all.at(0)).key]["template"];
}

void mount_metrics_directory(const std::string& directory, Json& pod, Json& container) {
  if (directory.empty() || !entry(field(container, "volumeMounts"), directory, "mountPath").is_null()) return;
  const std::string volume = unused_name(field(pod, "spec", "volumes"), kMetricsVolume);
  container["volumeMounts"].push_back({{"name", volume}, {"mountPath", directory}});
  upsert(pod["spec"]["volumes"], {{"name", volume}, {"emptyDir", Json::object()}});
}

// Any rank may push, though only the primary one counts.
void let_other_replicas_push(const Json& collector, const StudySpec& spec, const Json& primary, Json& job) {
  if (field(collector, "collector", "kind") != "Push") return;
  for (const legacy::Replicas& replicas : legacy::replicas_of(job)) {
    Json& pod = job["spec"][legacy::framework_of(job).replica_map][replicas.key]["template"];
    if (&pod == &primary) continue;
    Json& main = *find_entry(pod["spec"]["containers"], replicas.main_container);
    upsert(main["env"], {{"name", "KATIB_TRIAL_NAME"}, {"value", name_of(job)}});
    add_collector(collector, spec.measure, main, pod["spec"]);
  }
}

// A TrainJob's pods are reached through a patch of its runtime.
void add_runtime_patch(const std::string& replicated_job, Json pod, Json& job) {
  Json replicated = {{"name", replicated_job}};
  mutable_pod_template(replicated) = std::move(pod);
  Json ours = {{"manager", "trainledger/trial"}};
  ours["trainingRuntimeSpec"]["template"]["spec"]["replicatedJobs"].push_back(std::move(replicated));
  upsert(job["spec"]["runtimePatches"], std::move(ours), "manager");
}

}  // namespace

Json fill_template(const Json& experiment, const std::string& trial, const Assignment& assignment,
                   const std::string& template_text) {
  const Json& given = field(experiment, "spec", "trialTemplate");
  const bool is_inline = given.contains("trialSpec");
  StringMap values;
  std::vector<const Json*> about_template;
  for (const Json& parameter : field(given, "trialParameters")) {
    const auto found = assignment.find(text(field(parameter, "reference")));
    values[text(field(parameter, "name"))] = found != assignment.end() ? found->second : "x";
    if (found == assignment.end()) about_template.push_back(&parameter);
  }
  // Text is YAML only once its placeholders are gone, so what they may refer to is read from a draft.
  const Json draft = is_inline ? given["trialSpec"] : read_one_object(Substitution(values).apply(template_text));
  for (const Json* parameter : about_template)
    values[text(field(*parameter, "name"))] =
        referenced_metadata(text(field(*parameter, "reference")), experiment, trial, draft);

  Rules rules;
  const std::string& kind = kind_of(draft);
  if (rules.require(is_job_kind(kind), "kind",
                    fmt::format("\"{}\" is not supported as a trial; allowed: {}", shorten(kind, 64),
                                join(kinds_where(is_job_kind), ", "))))
    rules.require(std::ranges::count(find_kind(kind)->api_versions(), text(field(draft, "apiVersion"))) > 0,
                  "apiVersion",
                  fmt::format("must be {} for a {}", join(find_kind(kind)->api_versions(), " or "), kind));
  const Json& metadata = field(draft, "metadata");
  rules.require((metadata.is_null() || metadata.is_object()) && text(field(metadata, "name")).empty() &&
                    text(field(metadata, "namespace")).empty(),
                "metadata", "must be a map without name or namespace: each trial gets its own");
  rules.finish();

  Substitution substitution(std::move(values));
  Json job = is_inline ? substitution.apply_within(draft) : read_one_object(substitution.apply(template_text));
  substitution.check_use();
  return job;
}

void prepare_primary_pod(const Json& experiment, const StudySpec& spec, const Trial& trial, const StringMap& labels,
                         Json& job) {
  const Json& given = field(experiment, "spec", "trialTemplate");
  const Json& collector = field(experiment, "spec", "metricsCollectorSpec");
  const std::string& name = text(field(given, "primaryContainerName"));
  const bool to_file = field(collector, "collector", "kind") == "File";
  const std::string file = to_file ? text(field(collector, "source", "fileSystemPath", "path")) : "";

  // A TrainJob's trainer has its command in the job's own spec.
  const bool patched = kind_of(job) == names::kTrainJob;
  Json patch;
  if (patched) patch["spec"]["containers"].push_back({{"name", name}});
  Json& pod = patched ? patch : primary_template(given, job);
  Json* container = find_entry(pod["spec"]["containers"], name);
  if (container == nullptr)
    throw Error(FieldErrors{{kContainerField, fmt::format("the template has no container \"{}\"", shorten(name, 64))}});
  Json& program = patched && name == names::kTrainerContainer ? job["spec"]["trainer"] : *container;

  for (const auto& [key, value] : labels) pod["metadata"]["labels"][key] = value;
  upsert(program["env"], {{"name", "KATIB_TRIAL_NAME"}, {"value", name_of(job)}});
  // A study with a snapshot was not written for Katib, and its words are the program's arguments as they stand.
  const bool has_plain_words = !label_of(experiment, names::kCodeLabel).empty() && !to_file;
  if (const Json& kind = field(collector, "collector", "kind");
      !has_plain_words && (kind == "StdOut" || kind == "File" || kind == "TensorFlowEvent"))
    wrap_in_shell(program, file);
  mount_metrics_directory(collected_directory(collector), pod, *container);
  if (spec.sampler.name == "pbt") hand_on_checkpoints(experiment, spec, trial, job, pod, *container, program);
  if (!patched) {
    add_collector(collector, spec.measure, *container, pod["spec"]);
    return let_other_replicas_push(collector, spec, pod, job);
  }
  annotate_with_collector(collector, spec.measure, job);
  add_runtime_patch(text_or(field(given, "primaryPodLabels", names::kReplicatedJobLabel), names::kTrainerContainer),
                    std::move(patch), job);
}

void prepare_trainer(const Json& study, const StudySpec& spec, const Trial& trial, Json& job) {
  if (spec.sampler.name != "pbt") return;
  Json pod;
  Json& container = pod["spec"]["containers"][0] = {{"name", names::kTrainerContainer}};
  hand_on_checkpoints(study, spec, trial, job, pod, container, job["spec"]["trainer"]);
  add_runtime_patch(names::kTrainerContainer, std::move(pod), job);
}

}  // namespace trainledger::render
