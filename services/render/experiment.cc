#include <fmt/core.h>
#include <re2/re2.h>

#include <set>

#include "services/json/path.h"
#include "services/json/utf8.h"
#include "services/kinds/legacy.h"
#include "services/model/strings.h"
#include "services/render/collectors.h"
#include "services/render/study_kinds.h"

// Katib's Experiment. trial.cc checks its template, by making a trial of it.
namespace trainledger::render {
namespace {

constexpr size_t kMaxNameBytes = 40;
constexpr int64_t kMaxParallelTrials = 1000;

std::string condition_path(std::string_view type) {
  return fmt::format(R"(status.conditions.#(type=="{}")#|#(status=="True")#)", type);
}

void default_template(Json& trial) {
  const std::string& kind = kind_of(field(trial, "trialSpec"));
  if (!is_job_kind(kind)) return;
  if (text(field(trial, "successCondition")).empty()) trial["successCondition"] = condition_path(success_type(kind));
  if (text(field(trial, "failureCondition")).empty()) trial["failureCondition"] = condition_path("Failed");
  if (is_legacy_kind(kind) && field(trial, "primaryPodLabels").empty())
    trial["primaryPodLabels"] = {{names::kJobRoleLabel, "master"}};
  if (kind == names::kTrainJob && field(trial, "primaryPodLabels").empty())
    trial["primaryPodLabels"] = {{names::kReplicatedJobLabel, names::kTrainerContainer},
                                 {names::kCompletionIndex, "0"}};
}

Method read_method(const Json& algorithm) {
  Method method{text(field(algorithm, "algorithmName"))};
  for (const Json& setting : field(algorithm, "algorithmSettings"))
    method.settings[text(field(setting, "name"))] = trim(text(field(setting, "value")));
  return method;
}

Parameter read_parameter(const Json& given, const std::string& path, Rules& rules) {
  Parameter parameter{.name = text(field(given, "name"))};
  const Json& space = field(given, "feasibleSpace");
  const std::string& type = text(field(given, "parameterType"));
  const std::string inner = path + ".feasibleSpace";
  const bool has_list = !field(space, "list").empty();
  if (type == "categorical" || type == "discrete" || (type == "unknown" && has_list)) {
    parameter.ordered = type == "discrete";
    read_choices(field(space, "list"), inner + ".list", parameter, rules);
    for (const char* key : {"min", "max", "step"})
      rules.require(text(field(space, key)).empty(), inner + "." + key,
                    fmt::format("is not for a {} parameter, which has a list", type));
    return parameter;
  }
  const std::string& distribution = text(field(space, "distribution"));
  parameter.integer = type == "int";
  parameter.log = distribution.starts_with("log");
  parameter.normal = distribution.ends_with("ormal");
  rules.require(!has_list, inner + ".list",
                fmt::format("is not for a parameter of type {}, which has min and max", type));
  read_bounds(space, inner, parameter, rules);
  return parameter;
}

void read_objective(const Json& objective, StudySpec& study, Rules& rules) {
  MeasureRule& rule = study.measure;
  rule.objective = text(field(objective, "objectiveMetricName"));
  rule.maximize = field(objective, "type") == "maximize";
  const std::string too_long = fmt::format("a metric's name must have 1 to {} characters", kMaxMetricTextBytes);
  rules.require(rule.objective.size() <= kMaxMetricTextBytes, "spec.objective.objectiveMetricName", too_long);
  const char* others = "spec.objective.additionalMetricNames";
  rules.at_most(field(objective, "additionalMetricNames"), kMaxMetrics - 1, others);
  for (const Json& name : field(objective, "additionalMetricNames")) {
    rules.require(text(name) != rule.objective, others, "must not contain the objective");
    rules.require(!text(name).empty() && text(name).size() <= kMaxMetricTextBytes, others, too_long);
    rule.metrics.push_back(text(name));
  }
  study.strategy = text_or(field(entry(field(objective, "metricStrategies"), rule.objective), "value"),
                           rule.maximize ? "max" : "min");
  if (const Json& goal = field(objective, "goal"); goal.is_number()) study.goal = goal.get<double>();
}

// Empty if it only says what the job's own ending says.
std::string read_condition(const Json& trial, const char* key, const char* type, Rules& rules) {
  const std::string& path = text(field(trial, key));
  const std::string where = fmt::format("spec.trialTemplate.{}", key);
  // An inline template of another kind is refused for its kind.
  rules.require(!path.empty() || trial.contains("trialSpec"), where, "is required with a template from a ConfigMap");
  try {
    if (!path.empty()) path_matches(Json(), path);
  } catch (const Error& error) {
    rules.require(false, where, error.what());
    return "";
  }
  return path == condition_path(type) ? "" : path;
}

void read_template(const Json& trial, StudySpec& study, Rules& rules) {
  static const RE2 kMetadata(R"(\$\{trialSpec\.(Name|Namespace|Kind|APIVersion|(Labels|Annotations)\[.+\])\})");
  const std::string path = "spec.trialTemplate";
  rules.require(trial.contains("trialSpec") != trial.contains("configMap"), path,
                "must have either trialSpec or configMap");
  study.retains_jobs = flag(field(trial, "retain"));
  study.success_condition =
      read_condition(trial, "successCondition", success_type(kind_of(field(trial, "trialSpec"))), rules);
  study.failure_condition = read_condition(trial, "failureCondition", "Failed", rules);
  const Json& labels = field(trial, "primaryPodLabels");
  study.measure.container = text(field(trial, "primaryContainerName"));
  study.measure.replicated_job = text(field(labels, names::kReplicatedJobLabel));
  study.measure.rank = parse_integer(text(field(labels, names::kCompletionIndex)));
  if (labels.contains(names::kReplicaTypeLabel)) study.measure.replicated_job = text(labels[names::kReplicaTypeLabel]);
  if (const auto index = parse_integer(text(field(labels, names::kReplicaIndexLabel))))
    study.measure.rank =
        legacy::rank_of(legacy::replicas_of(field(trial, "trialSpec")), study.measure.replicated_job, *index);
  for (const Json& role : {field(labels, names::kJobRoleLabel), field(labels, "mpi-job-role")}) {
    if (role == "master" || role == names::kMpiLauncher) study.measure.rank = 0;
  }

  std::vector<std::string> parameters;
  parameters.reserve(study.space.size());
  for (const Parameter& parameter : study.space) parameters.push_back(parameter.name);
  std::set<std::string> references;
  size_t index = 0;
  for (const Json& given : field(trial, "trialParameters")) {
    const std::string where = fmt::format("{}.trialParameters[{}]", path, index++);
    const std::string& reference = text(field(given, "reference"));
    rules.require(text(field(given, "name")).find_first_of("{}") == std::string::npos, where + ".name",
                  "must have no braces");
    rules.require(references.insert(reference).second, where + ".reference", "is given twice");
    rules.require(std::ranges::count(parameters, reference) > 0 || RE2::FullMatch(reference, kMetadata),
                  where + ".reference",
                  fmt::format("\"{}\" is neither a parameter nor a known ${{trialSpec.X}}{}", shorten(reference, 64),
                              suggest(reference, parameters)));
  }
  for (size_t i = 0; i < parameters.size(); ++i) {
    rules.require(references.contains(parameters[i]), fmt::format("spec.parameters[{}]", i),
                  fmt::format("no entry of trialParameters refers to \"{}\", so no trial would get it",
                              shorten(parameters[i], 64)));
  }
}

}  // namespace

void mend_experiment(Json& experiment) {
  if (!field(experiment, "spec", "parameters").is_array()) return;
  for (Json& parameter : experiment["spec"]["parameters"]) {
    if (!field(parameter, "feasibleSpace", "distribution").is_array()) continue;
    Json& space = parameter["feasibleSpace"];
    space["list"] = Json::array();
    for (const Json& choice : space["distribution"])
      space["list"].push_back(choice.is_string() ? text(choice) : dump(choice));
    space.erase("distribution");
  }
}

void default_experiment(Json& spec) {
  spec.emplace("parallelTrialCount", 3);
  spec.emplace("resumePolicy", "Never");
  Json& objective = spec["objective"];
  Json metrics = Json::array({objective["objectiveMetricName"]});
  for (const Json& name : field(objective, "additionalMetricNames")) metrics.push_back(name);
  for (const Json& name : metrics) {
    if (entry(field(objective, "metricStrategies"), text(name)).is_null())
      objective["metricStrategies"].push_back(
          {{"name", name}, {"value", objective["type"] == "maximize" ? "max" : "min"}});
  }
  if (spec.contains("parameters")) {
    for (Json& parameter : spec["parameters"]) parameter["feasibleSpace"].emplace("distribution", "uniform");
  }
  default_template(spec["trialTemplate"]);
  default_collector(spec["metricsCollectorSpec"]);
}

void read_experiment(const Json& experiment, StudySpec& study, Rules& rules) {
  const Json& spec = field(experiment, "spec");
  rules.dns_label(name_of(experiment), "metadata.name", /*letter_first=*/true);
  rules.require(name_of(experiment).size() <= kMaxNameBytes, "metadata.name",
                fmt::format("must have at most {} characters", kMaxNameBytes));
  if (rules.require(!spec.contains("nasConfig"), "spec.nasConfig", "neural architecture search is not supported"))
    rules.require(!field(spec, "parameters").empty(), "spec.parameters", "is required");
  for (const Json& parameter : field(spec, "parameters"))
    study.space.push_back(read_parameter(parameter, fmt::format("spec.parameters[{}]", study.space.size()), rules));
  read_objective(field(spec, "objective"), study, rules);
  study.sampler = read_method(field(spec, "algorithm"));
  study.pruner = read_method(field(spec, "earlyStopping"));
  read_template(field(spec, "trialTemplate"), study, rules);
  read_collector(field(spec, "metricsCollectorSpec"), study.measure, rules);

  if (spec.contains("maxTrialCount")) study.max_trials = integer(spec["maxTrialCount"]);
  if (spec.contains("maxFailedTrialCount")) study.max_failed_trials = integer(spec["maxFailedTrialCount"]);
  study.parallel_trials = integer(field(spec, "parallelTrialCount"), 3);
  const int64_t most = study.max_trials.value_or(INT64_MAX);
  rules.require(
      study.parallel_trials <= most, "spec.parallelTrialCount",
      fmt::format("is {} (3 unless it is given), and must not be above maxTrialCount", study.parallel_trials));
  rules.require(study.parallel_trials <= kMaxParallelTrials, "spec.parallelTrialCount",
                fmt::format("must be at most {}", kMaxParallelTrials));
}

}  // namespace trainledger::render
