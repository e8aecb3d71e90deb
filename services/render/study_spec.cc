#include <fmt/core.h>

#include <cmath>
#include <set>

#include "services/json/objects.h"
#include "services/model/reasons.h"
#include "services/model/recovery_options.h"
#include "services/model/strings.h"
#include "services/render/study_kinds.h"
#include "services/render/trial.h"
#include "services/render/validate.h"

namespace trainledger::render {
namespace {

constexpr std::string_view kPrefix = "trainledger/";
constexpr size_t kMaxObjectives = 4;
constexpr size_t kMaxChoices = 1000;
constexpr double kMaxInteger = 9e15;  // Up to here a double holds every one.

std::string annotation_path(std::string_view name) { return fmt::format("metadata.annotations.{}{}", kPrefix, name); }

StringMap own_annotations(const Json& study) {
  StringMap own;
  for (const auto& [key, value] : string_map(field(study, "metadata", "annotations"))) {
    if (key.starts_with(kPrefix)) own[key.substr(kPrefix.size())] = trim(value);
  }
  return own;
}

StringMap read_settings(const std::string& written, const std::string& path, Rules& rules) {
  StringMap settings;
  for (const auto pair : split(written, ',')) {
    const size_t equals = pair.find('=');
    if (!trim(pair).empty() && rules.require(equals != std::string_view::npos, path, "must be name=value,name=value"))
      settings[std::string(trim(pair.substr(0, equals)))] = trim(pair.substr(equals + 1));
  }
  return settings;
}

void read_first_trials(const std::string& written, const std::string& path, StudySpec& study, Rules& rules) {
  Json list;
  try {
    list = parse_json(written, "it");
  } catch (const Error& error) {
    rules.require(false, path, error.what());
    return;
  }
  if (!rules.require(list.is_array(), path, R"(must be a JSON list such as [{"lr": 0.01}])")) return;
  for (const Json& given : list) {
    const std::string which = fmt::format("assignment {}", study.first_trials.size() + 1);
    Assignment assignment;
    for (const Parameter& parameter : study.space) {
      if (!is_active(parameter, assignment)) continue;
      const Json& value = field(given, parameter.name);
      const auto canonical = canonical_value(parameter, value.is_string() ? text(value) : dump(value));
      if (!rules.require(!value.is_null(), path, fmt::format("{} lacks {}", which, parameter.name)) ||
          !rules.require(canonical.has_value(), path,
                         fmt::format("in {}, {} is outside its space", which, parameter.name)))
        return;
      assignment[parameter.name] = *canonical;
    }
    if (!rules.require(given.size() == assignment.size(), path,
                       which + " names something that is not a parameter, or whose condition does not hold") ||
        !rules.require(std::ranges::count(study.first_trials, assignment) == 0, path, which + " is given twice"))
      return;
    study.first_trials.push_back(std::move(assignment));
  }
}

void read_conditions(const std::string& written, const std::string& path, Space& space, Rules& rules) {
  const char* form = R"(must be JSON such as {"momentum": {"optimizer": ["sgd"]}}, with one other parameter for each)";
  const Json conditions = Json::accept(written) ? parse_json(written, path) : Json();
  if (!rules.require(conditions.is_object(), path, form)) return;
  for (const auto& item : conditions.items()) {
    const Json& condition = item.value();
    const auto child = std::ranges::find(space, item.key(), &Parameter::name);
    if (!rules.require(child != space.end(), path, fmt::format("\"{}\" is not a parameter", shorten(item.key(), 64))) ||
        !rules.require(condition.is_object() && condition.size() == 1 && condition.front().is_array() &&
                           !condition.front().empty(),
                       path, form))
      return;
    const auto parent = std::ranges::find(space.begin(), child, condition.begin().key(), &Parameter::name);
    if (!rules.require(
            parent != child && parent->choices.size() > 1, path,
            fmt::format("{} must depend on a parameter that is listed before it and has several choices", child->name)))
      return;
    child->parent = parent->name;
    for (const Json& given : condition.front()) {
      const std::string& choice = child->parent_choices.emplace_back(given.is_string() ? text(given) : dump(given));
      rules.require(std::ranges::count(parent->choices, choice) > 0, path,
                    fmt::format("{} has no choice \"{}\"{}", parent->name, shorten(choice, 64),
                                suggest(choice, parent->choices)));
    }
  }
}

void read_objectives(const std::string& written, const std::string& path, StudySpec& study, Rules& rules) {
  for (const auto pair : split(written, ',')) {
    const size_t equals = std::min(pair.rfind('='), pair.size());
    const std::string_view direction = trim(pair.substr(std::min(equals + 1, pair.size())));
    if (rules.require(direction == "minimize" || direction == "maximize", path,
                      "must be metric=minimize,metric=maximize"))
      add_objective({std::string(trim(pair.substr(0, equals))), direction == "maximize"}, path, study, rules);
  }
}

void read_annotations(const Json& object, StudySpec& study, Rules& rules) {
  MethodSource sampler{"spec.searchAlgorithm", "spec.searchAlgorithm"}, pruner;
  if (kind_of(object) == names::kExperiment) {
    sampler = {"spec.algorithm.algorithmName", "spec.algorithm.algorithmSettings"};
    pruner = {"spec.earlyStopping.algorithmName", "spec.earlyStopping.algorithmSettings"};
  }
  std::optional<int64_t> seed;
  for (const auto& item : own_annotations(object)) {
    const std::string &name = item.first, &value = item.second;
    const std::string path = annotation_path(name);
    const auto count = [&] {
      const int64_t number = parse_integer(value).value_or(-1);
      return rules.require(number >= 0, path, "must be a whole number, 0 or more") ? number : 0;
    };
    Method& method = name.starts_with("sampler") ? study.sampler : study.pruner;
    MethodSource& source = name.starts_with("sampler") ? sampler : pruner;
    if (name == "sampler" || name == "pruner") {
      // The spec's settings were meant for the spec's method; only the seed is common to all.
      if (value != method.name)
        std::erase_if(method.settings, [](const auto& set) { return set.first != "random_state"; });
      method.name = value;
      source = {path, annotation_path(name + "-settings")};
    } else if (name == "sampler-settings" || name == "pruner-settings") {
      for (auto& [setting, given] : read_settings(value, path, rules)) method.settings[setting] = given;
      source.settings = path;
    } else if (name == "seed") {
      seed = parse_integer(value);
      rules.require(seed.has_value(), path, "must be a whole number");
    } else if (name == "goal") {
      study.goal = finite_number(value);
      rules.require(study.goal.has_value(), path, "must be a number");
    } else if (name == "strategy") {
      if (rules.require(value == "min" || value == "max" || value == "latest", path, "must be one of min, max, latest"))
        study.strategy = value;
    } else if (name == "max-failed-trials") {
      study.max_failed_trials = count();
      study.forgives_divergence = false;
    } else if (name == "max-reruns") {
      study.max_reruns = count();
    } else if (name == "warm-start") {
      rules.require(!value.empty(), path, "must name an earlier study");
      study.warm_start = value;
    } else if (name == "conditions") {
      read_conditions(value, path, study.space, rules);
    } else if (name == "objectives") {
      read_objectives(value, path, study, rules);
    } else if (name == "first-trials") {
      if (rules.errors().empty()) read_first_trials(value, path, study, rules);
    } else if (std::ranges::count(kRecoveryAnnotations, std::string(kPrefix) + name) == 0) {
      rules.require(
          false, path,
          "unknown annotation" +
              suggest(name, {"sampler", "sampler-settings", "pruner", "pruner-settings", "seed", "goal", "strategy",
                             "max-failed-trials", "max-reruns", "warm-start", "first-trials", "conditions",
                             "objectives", "min-nodes", "recovery", "recovery-limit", "stall-after", "stop-on"}));
    }
  }
  if (const auto given = study.sampler.settings.find("random_state"); !seed && given != study.sampler.settings.end())
    seed = parse_integer(given->second);
  study.seed = seed ? static_cast<uint64_t>(*seed) : stable_hash(uid_of(object));
  check_sampler(study, sampler, /*has_steps=*/kind_of(object) == names::kExperiment, rules);
  check_pruner(study, pruner, rules);
}

StudySpec read_parts(const Json& object) {
  StudySpec study;
  Rules rules;
  kind_of(object) == names::kExperiment ? read_experiment(object, study, rules)
                                        : read_optimization_job(object, study, rules);
  rules.at_most(field(object, "spec", "parameters"), kMaxParameters, "spec.parameters");
  read_annotations(object, study, rules);
  study.errors = rules.errors();
  return study;
}

}  // namespace

void read_bounds(const Json& bounds, const std::string& path, Parameter& parameter, Rules& rules) {
  const auto read = [&](const char* key, double& into) {
    const auto number = finite_number(trim(text(field(bounds, key))));
    const bool fits = number && (parameter.integer ? *number == std::floor(*number) && std::abs(*number) <= kMaxInteger
                                                   : std::abs(*number) <= 1e300);
    if (fits) into = *number;
    return rules.require(fits, path + "." + key,
                         parameter.integer ? "must be a whole number" : "must be a finite number");
  };
  const bool has_min = read("min", parameter.min);
  if (read("max", parameter.max) && has_min) {
    rules.require(parameter.min <= parameter.max, path + ".min", "must not be above max");
    rules.require(!parameter.log || parameter.min > 0, path + ".min",
                  "the bounds of a logarithmic space must be positive");
  }
  parameter.step = parameter.integer ? 1 : 0;
  if (!text(field(bounds, "step")).empty() && read("step", parameter.step)) {
    rules.require(parameter.step > 0 && (parameter.max - parameter.min) / parameter.step <= 2 * kMaxInteger,
                  path + ".step", "must be positive, and large enough to tell the values apart");
  }
}

void add_objective(Objective objective, const std::string& path, StudySpec& study, Rules& rules) {
  const std::string& metric = objective.metric;
  rules.require(!metric.empty() && metric.size() <= kMaxMetricTextBytes, path,
                fmt::format("a metric's name must have 1 to {} characters", kMaxMetricTextBytes));
  rules.require(
      metric != study.measure.objective && std::ranges::count(study.other_objectives, metric, &Objective::metric) == 0,
      path, fmt::format("has the objective {} twice", shorten(metric, 64)));
  if (!rules.require(study.other_objectives.size() + 1 < kMaxObjectives, path,
                     fmt::format("a study may have {} objectives", kMaxObjectives)))
    return;
  if (std::ranges::count(study.measure.metrics, metric) == 0) study.measure.metrics.push_back(metric);
  study.other_objectives.push_back(std::move(objective));
}

void read_choices(const Json& choices, const std::string& path, Parameter& parameter, Rules& rules) {
  for (const Json& choice : choices) parameter.choices.push_back(text(choice));
  rules.require(!choices.empty(), path, "is required");
  rules.at_most(choices, kMaxChoices, path);
  rules.require(std::set(parameter.choices.begin(), parameter.choices.end()).size() == choices.size(), path,
                "has a value twice");
}

void admit_study(Json& study) {
  kind_of(study) == names::kExperiment ? default_experiment(study["spec"]) : default_optimization_job(study["spec"]);
  const StudySpec spec = read_parts(study);
  if (!spec.errors.empty()) throw Error(spec.errors);
  if (!template_source(study)) sample_trial_job(study, spec);
}

StudySpec read_study(const Json& study) {
  try {
    return read_parts(admitted(study));
  } catch (const Error& error) {
    Json mended = study;
    mend_experiment(mended);
    StudySpec spec = read_parts(mended);
    spec.errors = error.causes();
    return spec;
  }
}

Json spec_with_defaults(const Json& study) {
  try {
    return admitted(study)["spec"];
  } catch (const Error&) {
    return nullptr;
  }
}

void validate_study_update(const Json& before, const Json& after) {
  const char* fixed = "cannot be changed; delete the study, which keeps its history, and apply it again";
  const Json defaulted = spec_with_defaults(before);
  const Json changes =
      differences(defaulted.is_null() ? field(before, "spec") : defaulted, field(after, "spec"), "spec");
  Rules rules;
  rules.require(own_annotations(before) == own_annotations(after), "metadata.annotations",
                fmt::format("those of {} {}", kPrefix, fixed));
  for (const Json& change : changes) {
    const std::string& path = text(change["path"]);
    rules.require(path == "spec.maxTrialCount" || path == "spec.parallelTrialCount" ||
                      path == "spec.maxFailedTrialCount" || path == "spec.numTrials",
                  path, fixed);
  }
  rules.finish();
  if (changes.empty()) return;
  const bool is_experiment = kind_of(after) == names::kExperiment;
  const char* budget = is_experiment ? "maxTrialCount" : "numTrials";
  const int64_t trials = integer(is_experiment ? field(before, "status", "trials") : field(before, "spec", budget));
  rules.require(integer(field(after, "spec", budget), INT64_MAX) > trials, std::string("spec.") + budget,
                fmt::format("must be above the {} trials that the study has", trials));
  const Json& success = condition(before, is_experiment ? "Succeeded" : "Complete");
  rules.require(reasons::is_budget_spent(text(field(success, "reason"))) ||
                    (success.is_null() && condition(before, "Failed").is_null()),
                text(changes.front()["path"]),
                "a finished study goes on only if it ended by running all its trials; a new one can take up its "
                "trials with the annotation trainledger/warm-start");
  rules.finish();
}

}  // namespace trainledger::render
