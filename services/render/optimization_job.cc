#include <fmt/core.h>
#include <re2/re2.h>

#include "services/json/objects.h"
#include "services/render/study_kinds.h"

namespace trainledger::render {
namespace {

constexpr int64_t kMaxTrials = 100;
constexpr size_t kMaxCategories = 100;
constexpr size_t kMaxTextBytes = 64;

Parameter read_search_space(const Json& given, const std::string& path, Rules& rules) {
  static const RE2 kName("[!-<>-~]{1,64}");
  Parameter parameter{.name = text(field(given, "name"))};
  rules.require(RE2::FullMatch(parameter.name, kName), path + ".name",
                "must be at most 64 printable ASCII characters, without spaces or \"=\": it names a variable");
  const Json& space = field(given, "searchSpace");
  if (!rules.require(space.is_object() && space.size() == 1, path + ".searchSpace",
                     "must have exactly one of uniform, logUniform and categorical"))
    return parameter;
  const std::string inner = path + ".searchSpace." + space.begin().key();
  if (space.contains("categorical")) {
    const Json& choices = field(space.front(), "choices");
    read_choices(choices, inner + ".choices", parameter, rules);
    rules.at_most(choices, kMaxCategories, inner + ".choices");
    rules.require(
        std::ranges::all_of(parameter.choices, [](const auto& choice) { return choice.size() <= kMaxTextBytes; }),
        inner + ".choices", fmt::format("each must have at most {} characters", kMaxTextBytes));
    return parameter;
  }
  const size_t faults = rules.errors().size();
  parameter.log = space.contains("logUniform");
  parameter.integer = field(space.front(), "type") == "Int";
  read_bounds(space.front(), inner, parameter, rules);
  if (rules.errors().size() == faults)
    rules.require(parameter.min < parameter.max, inner + ".min", "must be below max");
  return parameter;
}

}  // namespace

void default_optimization_job(Json& spec) {
  for (Json& objective : spec["objectives"]) objective.emplace("direction", "Minimize");
  if (field(spec, "searchAlgorithm").empty()) spec["searchAlgorithm"]["random"] = Json::object();
  spec.emplace("numTrials", 1);
  spec.emplace("parallelTrials", 1);
  for (Json& parameter : spec["parameters"]) {
    for (const auto& space : parameter["searchSpace"].items()) {
      if (space.key() != "categorical") space.value().emplace("type", "Float");
    }
  }
}

void read_optimization_job(const Json& job, StudySpec& study, Rules& rules) {
  const Json& spec = field(job, "spec");
  rules.dns_label(name_of(job), "metadata.name", /*letter_first=*/true);
  const Json& objectives = field(spec, "objectives");
  rules.require(!objectives.empty(), "spec.objectives", "must have an entry");
  for (const Json& objective : objectives) {
    if (&objective != &objectives.front()) {
      add_objective({text(field(objective, "metric")), field(objective, "direction") == "Maximize"}, "spec.objectives",
                    study, rules);
      continue;
    }
    study.measure.objective = text(field(objective, "metric"));
    study.measure.maximize = field(objective, "direction") == "Maximize";
    rules.require(study.measure.objective.size() <= kMaxMetricTextBytes, "spec.objectives[0].metric",
                  fmt::format("must have at most {} characters", kMaxMetricTextBytes));
  }
  study.measure.container = names::kTrainerContainer;
  study.measure.rank = 0;
  study.strategy = "latest";

  const Json& algorithm = field(spec, "searchAlgorithm");
  rules.require(algorithm.size() <= 1, "spec.searchAlgorithm", "may have only one of random and grid");
  study.sampler.name = algorithm.contains("grid") ? "grid" : "random";
  if (const Json& seed = field(algorithm, "random", "seed"); !seed.is_null())
    study.sampler.settings["random_state"] = dump(seed);
  for (const Json& parameter : field(spec, "parameters"))
    study.space.push_back(read_search_space(parameter, fmt::format("spec.parameters[{}]", study.space.size()), rules));

  study.max_trials = integer(field(spec, "numTrials"), 1);
  study.parallel_trials = integer(field(spec, "parallelTrials"), 1);
  rules.require(study.max_trials <= kMaxTrials, "spec.numTrials",
                fmt::format("must be at most {}; an Experiment may have more", kMaxTrials));
  rules.require(study.parallel_trials <= study.max_trials, "spec.parallelTrials", "must not be above numTrials");
  study.max_failed_trials = 1;
  study.forgives_divergence = true;
  rules.require(pick(field(spec, "trainJobTemplate", "metadata"), {"name", "namespace"}).empty(),
                "spec.trainJobTemplate.metadata", "must have no name or namespace: each trial gets its own");
}

}  // namespace trainledger::render
