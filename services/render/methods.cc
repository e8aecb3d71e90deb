#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "services/json/utf8.h"
#include "services/model/recovery_options.h"
#include "services/model/strings.h"
#include "services/render/collectors.h"
#include "services/render/population.h"
#include "services/render/study_kinds.h"

// The names and settings of samplers and pruners.
namespace trainledger::render {
namespace {

struct Setting {
  std::string name;
  double min = 0;
  double max = INT32_MAX;
  bool whole = true;
  std::vector<std::string> words;  // If there are any, it is one of them and no number.
  bool required = false;
};

struct KnownMethod {
  std::vector<std::string> names;  // Ours, then Katib's.
  std::vector<Setting> settings;
};

constexpr const char* kResourceSetting = "resource_name";

const std::vector<KnownMethod>& samplers() {
  static const std::vector<KnownMethod> kSamplers = {
      {{"random"}},
      {{"grid"}},
      {{"sobol"}},
      {{"tpe", "multivariate-tpe"},
       {{"n_startup_trials"},
        {"n_ei_candidates", 1, 10'000},
        {"n_EI_candidates", 1, 10'000},
        {"gamma", 0.001, 0.999, false},
        {"prior_weight", 0.001, 1000, false}}},
      {{"gp", "bayesianoptimization"},
       {{"n_initial_points"},
        {.name = "base_estimator", .words = {"GP"}},
        {.name = "acq_func", .words = {"gp_hedge", "EI", "PI", "LCB"}},
        {.name = "acq_optimizer", .words = {"auto", "sampling", "lbfgs"}}}},
      {{"cmaes"}, {{"sigma", 1e-9, 1e9, false}, {.name = "restart_strategy", .words = {"none", "ipop", "bipop"}}}},
      {{"hyperband"},
       {{.name = "r_l", .min = 1, .whole = false, .required = true},
        {.name = kResourceSetting, .required = true},
        {"eta", 2, 100, false}}},
      {{"pbt"},
       {{.name = kCheckpointsSetting, .required = true},
        {.name = "n_population", .min = 2, .max = 1000, .required = true},
        {"truncation_threshold", 0, 1, false},
        {"resample_probability", 0, 1, false}}},
  };
  return kSamplers;
}

const std::vector<KnownMethod>& pruners() {
  static const Setting kUnit{.name = "unit", .words = {"reports", "steps"}};
  static const std::vector<KnownMethod> kPruners = {
      {{"median", "medianstop"}, {kUnit, {"min_trials_required", 1}, {"start_step", 1}}},
      {{"asha"}, {kUnit, {"min_resource", 1}, {"reduction_factor", 2, 100}}},
      {{"hyperband"},
       {kUnit,
        {"min_resource", 1},
        {"reduction_factor", 2, 100},
        {.name = "max_resource", .min = 2, .required = true}}},
  };
  return kPruners;
}

void check_setting(const Setting& setting, const std::string& value, const std::string& path, Rules& rules) {
  if (!setting.words.empty()) {
    rules.require(std::ranges::count(setting.words, value) > 0, path,
                  fmt::format("{} must be one of {}", setting.name, join(setting.words, ", ")));
  } else if (setting.name != kResourceSetting && setting.name != kCheckpointsSetting) {
    const auto number = finite_number(value);
    rules.require(number && *number >= setting.min && *number <= setting.max &&
                      (!setting.whole || *number == std::floor(*number)),
                  path,
                  fmt::format("{} must be a {}number from {} to {}", setting.name, setting.whole ? "whole " : "",
                              setting.min, setting.max));
  }
}

bool check_method(Method& method, const std::vector<KnownMethod>& known, const MethodSource& source, Rules& rules) {
  const size_t faults = rules.errors().size();
  std::vector<std::string> allowed;
  for (const KnownMethod& candidate : known) {
    allowed.insert(allowed.end(), candidate.names.begin(), candidate.names.end());
    if (std::ranges::count(candidate.names, method.name) == 0) continue;
    method.name = candidate.names.front();
    std::vector<std::string> settings;
    for (const Setting& setting : candidate.settings) {
      settings.push_back(setting.name);
      const auto given = method.settings.find(setting.name);
      if (given != method.settings.end()) check_setting(setting, given->second, source.settings, rules);
      rules.require(given != method.settings.end() || !setting.required, source.settings,
                    fmt::format("{} needs the setting {}", method.name, setting.name));
    }
    for (const auto& [name, value] : method.settings) {
      rules.require(std::ranges::count(settings, name) > 0, source.settings,
                    fmt::format("{} has no setting \"{}\"{}", method.name, shorten(name, 64), suggest(name, settings)));
    }
    return rules.errors().size() == faults;
  }
  return rules.require(
      false, source.name,
      fmt::format("\"{}\" is not supported; allowed: {}", shorten(method.name, 64), join(allowed, ", ")));
}

}  // namespace

void check_sampler(StudySpec& study, const MethodSource& source, bool has_steps, Rules& rules) {
  Method& sampler = study.sampler;
  if (const auto seed = sampler.settings.extract("random_state"))
    rules.require(parse_integer(seed.mapped()).has_value(), source.settings, "random_state must be a whole number");
  if (!rules.require(sampler.name != "enas" && sampler.name != "darts", source.name,
                     fmt::format("neural architecture search ({}) is not supported", sampler.name)))
    return;
  if (!check_method(sampler, samplers(), source, rules)) return;
  const auto is_range = [](const Parameter& parameter) { return parameter.choices.empty(); };
  for (size_t i = 0; sampler.name == "grid" && i < study.space.size(); ++i) {
    rules.require(!is_range(study.space[i]) || study.space[i].step > 0, fmt::format("spec.parameters[{}]", i),
                  fmt::format("a grid needs {} for {}",
                              has_steps ? "a step or a list of values" : "categorical choices or type Int",
                              shorten(study.space[i].name, 64)));
  }
  rules.require(study.other_objectives.empty() || lists_word("tpe,random,sobol,grid", sampler.name), source.name,
                fmt::format("{} follows one objective; with several, use tpe, random, sobol or grid", sampler.name));
  if (sampler.name == "pbt")
    rules.require(is_path_below_directory(without_last_slash(sampler.settings.at(kCheckpointsSetting)) + "/x"),
                  source.settings,
                  fmt::format("{} must be an absolute path, such as /checkpoints", kCheckpointsSetting));
  if (sampler.name == "cmaes")
    rules.require(std::ranges::count_if(study.space, is_range) >= 2, source.name,
                  "cmaes needs at least two numeric parameters");
  if (sampler.name == "hyperband") {
    const auto resource = std::ranges::find(study.space, sampler.settings.at(kResourceSetting), &Parameter::name);
    rules.require(resource != study.space.end() && is_range(*resource), source.settings,
                  "resource_name must name a numeric parameter");
  }
}

void check_pruner(StudySpec& study, const MethodSource& source, Rules& rules) {
  constexpr double kMedianSpacing = 1.1;
  Method& pruner = study.pruner;
  if (pruner.name.empty()) {
    rules.require(pruner.settings.empty(), source.settings, "has no pruner to go with");
    return;
  }
  if (!check_method(pruner, pruners(), source, rules)) return;
  rules.require(study.other_objectives.empty(), source.name,
                "a pruner sees one objective, and would stop trials that are best in another");
  rules.require(study.sampler.name != "pbt", source.name, "pbt replaces its worst trials itself, and takes no pruner");
  MeasureRule& rule = study.measure;
  const bool median = pruner.name == "median";
  rule.first_mark = std::llround(median ? pruner.number("start_step", 4) : pruner.number("min_resource", 1));
  rule.mark_factor = median ? kMedianSpacing : pruner.number("reduction_factor", 3);
  rule.marks_below = std::llround(pruner.number("max_resource", 0));
  rule.in_steps = pruner.settings.contains("unit") && pruner.settings.at("unit") == "steps";
  rules.require(rule.marks_below == 0 || rule.marks_below > rule.first_mark, source.settings,
                "max_resource must be above min_resource");
}

}  // namespace trainledger::render
