#include <fmt/core.h>

#include "services/cli/client.h"
#include "services/cli/flags.h"
#include "services/cli/inputs.h"
#include "services/cli/study_text.h"
#include "services/engine/clock.h"
#include "services/json/objects.h"

namespace trainledger::cli {
namespace {

struct GetFlags : ChoiceFlags {
  std::string output;
  std::string phase;
  std::string search;
  bool deleted = false;

  void add_to(CLI::App& app) {
    add_client(app);
    add_names(app)->type_name("{jobs,studies,runtimes,nodes}");
    add_selector(app);
    add_output(app, output);
    add_history(app);
    app.add_option("--phase", phase, "Only jobs in this phase")
        ->type_name("{Pending,Running,Suspended,Succeeded,Failed}");
    app.add_option("--search", search, "Only those with this text in their name");
    app.add_flag("--deleted", deleted, "Deleted jobs too");
  }
};

std::string age(const Json& time) { return format_duration(engine::wall_time() - time_of(time)); }

Row job_row(const Json& job) {
  const Json& percentage = field(job, "progress", "percentage");
  return {text(job["namespace"]),
          text(job["name"]),
          text(job["phase"]) + (flag(job["deleted"]) ? " (deleted)" : ""),
          text(job["reason"]),
          percentage.is_null() ? "-" : dump(percentage) + "%",
          dump(job["restarts"]),
          text_or(job["runtime"], text(job["kind"])),
          age(job["createdAt"])};
}

Row study_row(const Json& study) {
  const Json& best = field(study, "best", "objective");
  return {text(study["namespace"]),
          text(study["name"]),
          text(study["kind"]),
          text(study["phase"]) + (flag(study["deleted"]) ? " (deleted)" : ""),
          text(study["reason"]),
          trial_counts(study),
          best.is_number() ? fmt::format("{}={:.6g}", text(study["objective"]["metric"]), best.get<double>()) : "-",
          age(study["createdAt"])};
}

Row runtime_row(const Json& runtime) {
  StringMap policy = string_map(field(runtime, "spec", "mlPolicy"));
  policy.erase("numNodes");
  return {name_of(runtime), kind_of(runtime), text_or(field(runtime, "metadata", "namespace"), "-"),
          policy.empty() ? "-" : policy.begin()->first,
          uid_of(runtime).empty() ? "built in" : age(field(runtime, "metadata", "creationTimestamp"))};
}

Row node_row(const Json& node) {
  Row row = {text(node["name"]), dump(node["failures"])};
  for (const char* name : {"infrastructure", "preemption", "code", "unknown"})
    row.push_back(std::to_string(integer(field(node, "byClass", name))));
  row.push_back(node["lastFailureAt"].is_null() ? "-" : age(node["lastFailureAt"]) + " ago");
  return row;
}

Json only_named(const Json& items, const Names& named) {
  if (named.names.empty()) return items;
  Json kept = Json::array();
  for (const auto& name : named.names) {
    const auto found = std::find_if(items.begin(), items.end(), [&](const Json& item) {
      return name_of(item) == name || field(item, "name") == name;
    });
    if (found == items.end()) throw Error(Code::kNotFound, fmt::format("{} {} was not found", named.kind, name));
    kept.push_back(*found);
  }
  return kept;
}

int get(const GetFlags& flags) {
  const Client client(flags);
  const Names named = read_names(flags.words, /*kind_alone=*/true);
  Json items = Json::array();
  std::vector<Row> rows;
  Row (*row_of)(const Json&) = job_row;
  const bool has_history = names_jobs(named.kind) || names_studies(named.kind);
  if (has_history) {
    rows = {{"NAMESPACE", "NAME", "PHASE", "REASON", "PROGRESS", "RESTARTS", "RUNTIME", "AGE"}};
    if (names_studies(named.kind)) {
      rows = {{"NAMESPACE", "NAME", "KIND", "PHASE", "REASON", "TRIALS", "BEST", "AGE"}};
      row_of = study_row;
    }
    if (named.names.empty()) {
      if (!flags.at.empty() || !flags.uid.empty())
        throw Error(Code::kBadRequest, "--at and --uid need the name of a job");
      items = client.list_jobs(
          flags, named.kind,
          {{"phase", flags.phase}, {"search", flags.search}, {"deleted", flags.deleted ? "" : "false"}});
    } else {
      for (const JobName& job : client.chosen_jobs(flags, /*takes_studies=*/true))
        items.push_back(client.get(job.path("", {{"at", flags.at}})));
    }
  } else if (named.kind.ends_with(names::kRuntime)) {
    rows = {{"NAME", "KIND", "NAMESPACE", "FRAMEWORK", "AGE"}};
    row_of = runtime_row;
    items = only_named(
        client.get(
            "/api/v1/runtimes" +
            system::query_string({{"namespace", flags.all_namespaces ? "" : flags.namespace_or_default()}}))["items"],
        named);
  } else if (named.kind == names::kNode) {
    rows = {{"NAME", "FAILURES", "INFRASTRUCTURE", "PREEMPTION", "CODE", "UNKNOWN", "LAST"}};
    row_of = node_row;
    items = only_named(client.get("/api/v1/nodes")["items"], named);
  } else {
    throw Error(Code::kBadRequest, "get lists jobs, studies, runtimes and nodes");
  }

  if (!flags.output.empty()) {
    print_value(named.names.size() == 1 ? items.front() : Json{{"items", items}}, flags.output);
  } else if (items.empty()) {
    tell("nothing was found");
  } else {
    for (const Json& item : items) rows.push_back(row_of(item));
    if (has_history && !flags.all_namespaces) {
      for (Row& row : rows) row.erase(row.begin());
    }
    print(table(rows));
  }
  return kDone;
}

}  // namespace

Command get_command() {
  return make_command("get", "List jobs, studies, runtimes or nodes", "jobs -A --phase Pending", get);
}

}  // namespace trainledger::cli
