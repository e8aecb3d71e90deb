#include <fmt/core.h>

#include "api/call.h"
#include "services/cli/flags.h"
#include "services/cli/inputs.h"
#include "services/cli/study_text.h"

namespace trainledger::cli {
namespace {

struct TrialsFlags : ChoiceFlags {
  std::string output;
  std::optional<int64_t> limit;
  std::string sort;
  std::string order;
  std::string phase;
  bool importance = false;
  bool front = false;
  std::string stop_trial;

  void add_to(CLI::App& app) {
    add_client(app);
    add_names(app)->required();
    add_table_output(app, output, limit);
    app.add_option("--uid", uid, "An earlier study of the same name");
    app.add_option(
        "--sort", sort,
        "number, name, phase, objective (best first), duration, createdAt, a parameter or another objective");
    app.add_option("--order", order, "The direction")->check(CLI::IsMember({"asc", "desc"}));
    app.add_option("--phase", phase, "Only trials in this phase")
        ->type_name("{Pending,Running,Succeeded,Failed,Pruned,Killed}");
    app.add_flag("--front", front, "Only the Pareto front: trials that no other beats in every objective");
    CLI::Option* shows_importance =
        app.add_flag("--importance", importance, "Show how much each parameter matters instead");
    app.add_option("--stop", stop_trial, "Stop this trial; the study goes on")->excludes(shows_importance);
  }
};

JobName chosen_study(const TrialsFlags& flags) {
  const Names named = read_names(flags.words);
  if (named.names.size() != 1 || (named.kind != kAnyJob && !names_studies(named.kind)))
    throw Error(Code::kBadRequest, "give the name of one study");
  return {flags.namespace_or_default(), named.names.front(), flags.uid,
          is_study_kind(named.kind) ? named.kind : kAnyStudy};
}

void print_importance(const Client& client, const JobName& study, const std::string& format) {
  if (format == "csv") throw Error(Code::kBadRequest, "--importance: has no CSV form; use -o json");
  const Json answer = client.get(study.path("/importance"));
  if (!format.empty()) return print_value(answer, format);
  if (answer["items"].empty())
    return tell(fmt::format("its {} succeeded trials are too few, or too alike, to tell", integer(answer["trials"])));
  std::vector<Row> rows = {{"PARAMETER", "IMPORTANCE"}};
  for (const Json& item : answer["items"])
    rows.push_back({text(item["name"]), fmt::format("{:.1f}%", 100 * item["importance"].get<double>())});
  print(table(rows));
}

int trials(const TrialsFlags& flags) {
  const Client client(flags);
  const Json study = client.get(chosen_study(flags).path());
  const JobName name = JobName::of(study);
  if (!flags.stop_trial.empty()) {
    client.call("POST", name.path("/trials/" + system::url_encode(flags.stop_trial) + "/stop"));
    print(fmt::format("trial/{} stopped\n", flags.stop_trial));
    return kDone;
  }
  if (flags.importance) {
    print_importance(client, name, flags.output);
    return kDone;
  }
  // A parameter may be named without its prefix.
  const bool by_parameter = !entry(study["parameters"], flags.sort).is_null();
  const bool by_metric = !entry(field(study, "otherObjectives"), flags.sort, "metric").is_null();
  StringMap query = {{"sort", by_parameter ? "parameters." + flags.sort
                              : by_metric  ? "metrics." + flags.sort
                                           : flags.sort},
                     {"order", flags.order},
                     {"phase", flags.phase},
                     {"front", flags.front ? "true" : ""}};
  if (flags.output == "csv") {
    query.insert({{"format", "csv"}, {"limit", flags.limit ? std::to_string(*flags.limit) : ""}});
    client.print(name.path("/trials", query));
    return kDone;
  }
  Json items = Json::array();
  const int64_t wanted = flags.limit.value_or(INT64_MAX);
  do {
    query["limit"] = std::to_string(std::min(wanted - std::ssize(items), api::kMaxPage));
    Json page = client.get(name.path("/trials", query));
    for (Json& trial : page["items"]) items.push_back(std::move(trial));
    query["continue"] = text(page["continue"]);
  } while (!query["continue"].empty() && std::ssize(items) < wanted);

  if (!flags.output.empty()) {
    print_value({{"items", items}}, flags.output);
  } else if (items.empty()) {
    tell("nothing was found");
  } else {
    print(table(trial_rows(study, items)));
  }
  return kDone;
}

}  // namespace

Command trials_command() {
  return make_command("trials", "List a study's trials, or stop one", "tune --sort objective --limit 10", trials);
}

}  // namespace trainledger::cli
