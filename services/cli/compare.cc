#include <fmt/core.h>

#include <cmath>
#include <ranges>
#include <set>

#include "services/cli/client.h"
#include "services/cli/progress.h"
#include "services/cli/terminal.h"
#include "services/json/utf8.h"
#include "services/model/arguments.h"

namespace trainledger::cli {
namespace {

constexpr size_t kMostCompared = 50;
constexpr size_t kCellBytes = 60;
constexpr size_t kDigestShown = 12;

struct CompareFlags : ClientFlags {
  std::vector<std::string> names;
  std::string output;

  void add_to(CLI::App& app) {
    add_client(app);
    app.add_option("name", names, "Jobs or trials; a study stands for its best trial, or by itself for its best two")
        ->required();
    add_output(app, output);
  }
};

// The command without its parameters, which have rows of their own.
std::string program_of(const Json& setup) {
  Words words = setup["command"].get<Words>();
  const auto arguments = arguments_of_command(words);
  for (const Argument& argument : std::views::reverse(arguments)) {
    if (setup["parameters"].contains(argument.name))
      words.erase(words.begin() + static_cast<ptrdiff_t>(argument.first),
                  words.begin() + static_cast<ptrdiff_t>(argument.end));
  }
  return shell_line(words);
}

StringMap setup_cells(const Json& setup) {
  StringMap cells = string_map(setup["resources"]);
  for (const char* key : {"image", "runtime"}) cells[key] = text(setup[key]);
  for (const char* key : {"code", "commit"}) cells[key] = text(setup[key]).substr(0, kDigestShown);
  cells["nodes"] = dump(setup["nodes"]);
  cells["command"] = program_of(setup);
  return cells;
}

StringMap result_cells(const Json& job) {
  StringMap cells = string_map(field(job, "progress", "metrics"));
  for (auto& [name, value] : cells) value = brief_number(value);
  return cells;
}

// A row for each key; with `only_differing`, for those that are not the same in every run.
void add_section(const char* title, const std::vector<StringMap>& runs, bool only_differing, std::vector<Row>& rows) {
  std::set<std::string> keys;
  for (const StringMap& run : runs) {
    for (const auto& [key, value] : run) keys.insert(key);
  }
  for (const std::string& key : keys) {
    std::set<std::optional<std::string>> values;
    Row row = {"  " + key};
    for (const StringMap& run : runs) {
      values.insert(run.contains(key) ? std::optional(run.at(key)) : std::nullopt);
      row.push_back(shorten(or_else(value_in(run, key), "-"), kCellBytes));
    }
    if (only_differing && values.size() == 1) continue;
    if (title != nullptr) rows.push_back({std::exchange(title, nullptr)});
    rows.push_back(std::move(row));
  }
}

// From the first run's code to this one's. Null where that cannot be told.
Json code_difference(const Client& client, const Json& first, const Json& run) {
  if (!first.contains("code") || !run.contains("code")) return nullptr;
  std::string diff;
  try {
    if (first["code"] != run["code"]) {
      client.stream(JobName::of(run).path("/code/diff", {{"against", text(first["uid"])}}),
                    [&](std::string_view bytes) {
                      diff += bytes;
                      return true;
                    });
    }
  } catch (const Error& error) {
    tell(fmt::format("warning: the code of {} is not compared: {}", text(run["name"]), error.what()));
    return nullptr;
  }
  return diff;
}

void print_comparison(const Json& runs) {
  std::vector<Row> rows = {{""}, {"Phase"}, {"Run time"}};
  std::vector<StringMap> results, parameters, setups, variables;
  for (const Json& run : runs) {
    rows[0].push_back(text(run["name"]));
    rows[1].push_back(text(run["phase"]));
    rows[2].push_back(format_duration(std::llround(run.value("runSeconds", 0.0) * kSecond)));
    results.push_back(result_cells(run));
    parameters.push_back(string_map(run["setup"]["parameters"]));
    setups.push_back(setup_cells(run["setup"]));
    variables.push_back(string_map(run["setup"]["env"]));
  }
  add_section("Results", results, /*only_differing=*/false, rows);
  const size_t without_differences = rows.size();
  add_section("Parameters", parameters, /*only_differing=*/true, rows);
  add_section("Setup", setups, /*only_differing=*/true, rows);
  add_section("Environment", variables, /*only_differing=*/true, rows);
  print(table(rows));
  if (rows.size() == without_differences) print("\nTheir parameters, setup and variables are the same.\n");
  std::set<std::string> shown;
  for (const Json& run : runs) {
    if (const std::string& diff = text(run["codeDiff"]); !diff.empty() && shown.insert(text(run["code"])).second)
      print(printable(fmt::format("\nCode, from {} to {}:\n{}", text(runs[0]["name"]), text(run["name"]), diff)));
  }
}

// A study by itself stands for its best two trials.
Json runs_named(const Client& client, const CompareFlags& flags) {
  Json runs = Json::array();
  for (const std::string& word : flags.names) {
    const Names named = read_names({word});
    const JobName name = JobName::named(named.kind, flags.namespace_or_default(), named.names.front());
    if (flags.names.size() > 1) {
      runs.push_back(client.run_named(name));
    } else if (const JobName study = JobName::of(client.view_of(name)); study.is_study()) {
      const Json best = client.get(study.path("/trials", {{"sort", "objective"}, {"limit", "2"}}));
      for (const Json& trial : field(best, "items"))
        runs.push_back(client.get(JobName::named(kAnyJob, study.ns, text(trial["name"]), text(trial["job"])).path()));
    }
  }
  return runs;
}

int compare(const CompareFlags& flags) {
  const Client client(flags);
  Json runs = flags.names.size() <= kMostCompared ? runs_named(client, flags) : Json();
  if (runs.size() < 2)
    throw Error(Code::kBadRequest,
                fmt::format("give the names of 2 to {} jobs, or of one study with two trials or more", kMostCompared));
  for (Json& run : runs) {
    run["setup"] = client.get(JobName::of(run).path("/setup"));
    run["codeDiff"] = code_difference(client, runs.front(), run);
  }
  flags.output.empty() ? print_comparison(runs) : print_value({{"items", runs}}, flags.output);
  return kDone;
}

}  // namespace

Command compare_command() {
  return make_command("compare", "Show runs' results beside what differs in their parameters, code and setup",
                      "train-x7k2p train-b4m9d", compare);
}

}  // namespace trainledger::cli
