#include <fmt/core.h>
#include <re2/re2.h>

#include "services/cli/follow.h"
#include "services/cli/submission.h"
#include "services/local/gpus.h"

namespace trainledger::cli {
namespace {

constexpr int64_t kDefaultTrials = 20;
constexpr int64_t kLargestDefaultGrid = 100;
constexpr int64_t kDefaultParallel = 2;
constexpr int64_t kLeastFailures = 3;

struct SweepFlags : ScriptFlags {
  std::string minimize, maximize, sampler, pruner;
  std::optional<int64_t> trials, parallel, seed;
  bool quiet = false;

  void add_to(CLI::App& app) {
    CLI::Option* lowest = app.add_option("--minimize", minimize, "The metric to make low, such as val_loss");
    app.add_option("--maximize", maximize, "The metric to make high")->excludes(lowest);
    app.add_option("--trials", trials, "How many; default: every combination of lists up to 100, else 20")
        ->check(CLI::Range(1, 1'000'000));
    app.add_option("--parallel", parallel, "How many at a time; default: 2, or what this machine's GPUs allow")
        ->check(CLI::PositiveNumber);
    app.add_option("--sampler", sampler,
                   "Such as random or tpe; default: grid if all combinations are tried, else tpe");
    app.add_option("--pruner", pruner, "Such as medianstop; default: none");
    app.add_option("--seed", seed, "For the sampler");
    app.add_flag("-q,--quiet", quiet, "Show a table of the trials in place of their output");
    add_script(app);
    program.takes_later = [](const std::string& flag) {
      return flag == "--minimize" || flag == "--maximize" || flag == "--trials" || flag == "--parallel";
    };
  }
};

// Null for a value that stands for itself.
Json read_space(const Argument& argument) {
  static const RE2 kRange(R"((log|loguniform|uniform|int)\((.*)\))");
  static const RE2 kComma(R"(((?:\\,|[^,])*)(?:,|$))");
  if (std::string shape, inside; RE2::FullMatch(argument.value, kRange, &shape, &inside)) {
    const auto ends = split(inside, ',');
    if (ends.size() != 2 || !parse_number(trim(ends[0])) || !parse_number(trim(ends[1])))
      throw Error(Code::kBadRequest, fmt::format("{}: a range needs two numbers, as in {}(1,8)", argument.name, shape));
    return {{"parameterType", shape == "int" ? "int" : "double"},
            {"feasibleSpace",
             {{"min", trim(ends[0])},
              {"max", trim(ends[1])},
              {"distribution", shape.starts_with("log") ? "logUniform" : "uniform"}}}};
  }
  // A program's own list or object, such as [64,32].
  if (argument.value.find_first_of("[{(") != std::string::npos) return nullptr;
  Words choices;
  std::string choice;
  for (re2::StringPiece rest(argument.value); !rest.empty() && RE2::Consume(&rest, kComma, &choice);)
    choices.push_back(replace_all(choice, "\\,", ","));
  if (choices.size() < 2) return nullptr;
  return {{"parameterType", "categorical"}, {"feasibleSpace", {{"list", choices}}}};
}

// Puts a placeholder where each space stood, and returns the study's `parameters`.
Json take_spaces(Words& words, size_t from) {
  Json parameters = Json::array();
  for (const Argument& argument : arguments_in(words, from)) {
    std::string& word = words[argument.end - 1];
    Json parameter = read_space(argument);
    if (parameter.is_null()) {
      word = replace_all(word, "\\,", ",");
      continue;
    }
    word.replace(word.size() - argument.value.size(), std::string::npos,
                 fmt::format("${{trialParameters.p{}}}", parameters.size()));
    parameter["name"] = argument.name;
    parameters.push_back(std::move(parameter));
  }
  if (parameters.empty())
    throw Error(Code::kBadRequest,
                "there is nothing to search: give an argument a list such as 2,4,8, or 'log(1e-4,1e-1)', "
                "'uniform(0,1)' or 'int(1,8)'");
  return parameters;
}

// Nothing if any parameter is a range.
std::optional<int64_t> combinations_of(const Json& parameters) {
  int64_t count = 1;
  for (const Json& parameter : parameters)
    count = std::min<int64_t>(count * std::ssize(field(parameter, "feasibleSpace", "list")), INT32_MAX);
  return count > 0 ? std::optional(count) : std::nullopt;
}

int64_t gpus_here(const Submission& submission, bool dry_run) {
  if (!submission.is_here()) return 0;
  if (dry_run || std::getenv("CUDA_VISIBLE_DEVICES") != nullptr) return std::ssize(local::find_gpus(std::nullopt));
  return integer(field(submission.client().session(), "gpus"));
}

Json study_of(const SweepFlags& flags, const Submission& submission) {
  Words arguments = submission.arguments();
  const auto script = std::ranges::find_if(
      arguments, [](const std::string& word) { return word.ends_with(".py") && !contains(word, "="); });
  const bool follows_launcher = !flags.program.words.front().ends_with(".py") && script != arguments.end();
  const Json parameters = take_spaces(arguments, follows_launcher ? script - arguments.begin() + 1 : 0);
  Json job = submission.job(arguments);
  // Else every trial would take the first GPU.
  const int64_t gpus = gpus_here(submission, flags.dry_run), each = flags.given.gpus.value_or(gpus > 0 ? 1 : 0);
  if (each > 0) render::change_run(job, {.gpus = each});

  const auto combinations = combinations_of(parameters);
  const int64_t trials = std::min(
      flags.trials.value_or(combinations && combinations <= kLargestDefaultGrid ? *combinations : kDefaultTrials),
      combinations.value_or(INT64_MAX));
  const int64_t fitting =
      gpus > 0 && each > 0 ? std::max<int64_t>(gpus / (each * flags.given.nodes.value_or(1)), 1) : kDefaultParallel;
  const std::string metric = or_else(flags.minimize, flags.maximize);
  Json study = {{"apiVersion", names::kKatibApi},
                {"kind", names::kExperiment},
                {"metadata", pick(job["metadata"], {"name", "generateName", "namespace", "labels"})}};
  if (flags.seed) study["metadata"]["annotations"]["trainledger/seed"] = std::to_string(*flags.seed);
  job["metadata"] = pick(job["metadata"], {"annotations"});
  Json& spec = study["spec"] = {
      {"objective",
       {{"type", flags.minimize.empty() ? "maximize" : "minimize"},
        {"objectiveMetricName", metric},
        {"metricStrategies", Json::array({Json{{"name", metric}, {"value", "latest"}}})}}},
      {"algorithm", {{"algorithmName", or_else(flags.sampler, trials == combinations ? "grid" : "tpe")}}},
      {"maxTrialCount", trials},
      {"parallelTrialCount", std::min(flags.parallel.value_or(fitting), trials)},
      {"maxFailedTrialCount", std::min(std::max(kLeastFailures, trials / 2), trials)},
      {"parameters", parameters},
      {"trialTemplate", {{"primaryContainerName", names::kTrainerContainer}, {"retain", true}, {"trialSpec", job}}}};
  if (!flags.pruner.empty()) spec["earlyStopping"]["algorithmName"] = flags.pruner;
  for (size_t i = 0; i < parameters.size(); ++i)
    spec["trialTemplate"]["trialParameters"].push_back(
        {{"name", fmt::format("p{}", i)}, {"reference", parameters[i]["name"]}});
  return study;
}

int sweep(const SweepFlags& flags) {
  if (flags.minimize.empty() && flags.maximize.empty())
    throw Error(Code::kBadRequest, "say what to aim for, as in --minimize val_loss or --maximize accuracy");
  const server::StopSignals signals;
  const Submission submission(flags);
  const Json study = study_of(flags, submission);
  if (flags.dry_run) return print_manifest(study);
  const JobName name = submission.submit(study, /*is_private=*/true, signals);
  return flags.detach ? print_names({name})
                      : follow(submission.client(), {name}, signals, {.with_output = !flags.quiet});
}

}  // namespace

Command sweep_command() {
  return make_command("sweep", "Search for the best arguments of a script or command",
                      "train.py --lr 'log(1e-4,1e-1)' --depth 2,4,8 --minimize val_loss", sweep);
}

}  // namespace trainledger::cli
