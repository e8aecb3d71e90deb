#include <fmt/core.h>

#include "services/cli/client.h"
#include "services/cli/flags.h"
#include "services/cli/inputs.h"
#include "services/cli/progress.h"
#include "services/cli/study_text.h"
#include "services/engine/clock.h"
#include "services/json/objects.h"

namespace trainledger::cli {
namespace {

constexpr size_t kListedMetrics = 3;

struct GetFlags : ChoiceFlags {
  std::string output;
  std::string phase;
  std::string search;
  bool deleted = false;
  bool trials = false;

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
    app.add_flag("--trials", trials, "List each study's trials below it");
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
          age(job["createdAt"]),
          text_or(latest_metrics(job, kListedMetrics), "-")};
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

// In the columns of a job. Empty if the caller may not read the study, or it has been pruned.
Row folded_study_row(const Client& client, const Json& trial) {
  Json study;
  try {
    study = client.get(
        JobName::named(kAnyStudy, text(trial["namespace"]), text(trial["study"]["name"]), text(trial["study"]["uid"]))
            .path());
  } catch (const Error& error) {
    if (error.code() != Code::kForbidden && error.code() != Code::kNotFound) throw;
    return {};
  }
  Row row = study_row(study);
  return {row[0],
          "study/" + row[1],
          row[3],
          row[4],
          row[5],
          "-",
          text_or(trial["runtime"], text(trial["kind"])),
          row[7],
          study["best"].is_null() ? "-" : "best " + row[6]};
}

// A study's row stands where its first trial would. Its trials follow it only if they are asked for.
void add_job_rows(const Client& client, const Json& jobs, bool with_trials, std::vector<Row>& rows) {
  std::vector<std::vector<Row>> groups;
  std::map<std::string, std::optional<size_t>> group_of_study;
  for (const Json& job : jobs) {
    const auto [found, is_new] = group_of_study.try_emplace(text(field(job, "study", "uid")));
    if (Row row = is_new && !found->first.empty() ? folded_study_row(client, job) : Row(); !row.empty()) {
      found->second = groups.size();
      groups.push_back({std::move(row)});
    }
    if (!found->second) {
      groups.push_back({job_row(job)});
    } else if (with_trials) {
      groups[*found->second].emplace_back(job_row(job))[1].insert(0, "  ");
    }
  }
  for (auto& group : groups) std::ranges::move(group, std::back_inserter(rows));
}

// The manifest, so that it can be edited and applied, with the view as its status.
Json with_manifest(const Client& client, const Json& view, const std::string& at) {
  Json manifest = client.get(JobName::of(view).path("/manifest", {{"at", at}}));
  manifest["status"] = view;
  return manifest;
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
    rows = {{"NAMESPACE", "NAME", "PHASE", "REASON", "PROGRESS", "RESTARTS", "RUNTIME", "AGE", "METRICS"}};
    if (named.names.empty()) {
      if (!flags.at.empty() || !flags.uid.empty())
        throw Error(Code::kBadRequest, "--at and --uid need the name of a job");
      items = client.list_jobs(
          flags, named.kind,
          {{"phase", flags.phase}, {"search", flags.search}, {"deleted", flags.deleted ? "" : "false"}});
    } else {
      for (const JobName& job : client.chosen_jobs(flags, /*takes_studies=*/true))
        items.push_back(client.view_of(job, flags.at));
    }
    const auto is_study = [](const Json& item) { return is_study_kind(kind_of(item)); };
    if (!items.empty() && std::all_of(items.begin(), items.end(), is_study)) {
      rows = {{"NAMESPACE", "NAME", "KIND", "PHASE", "REASON", "TRIALS", "BEST", "AGE"}};
      row_of = study_row;
    } else if (std::any_of(items.begin(), items.end(), is_study)) {
      throw Error(Code::kBadRequest, "some of these are jobs and some are studies; ask for them apart");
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

  if (flags.output == "yaml" && has_history && !named.names.empty()) {
    for (const Json& item : items) {
      print(&item == &items.front() ? "" : "---\n");
      print_value(with_manifest(client, item, flags.at), flags.output);
    }
  } else if (!flags.output.empty()) {
    print_value(named.names.size() == 1 ? items.front() : Json{{"items", items}}, flags.output);
  } else if (items.empty()) {
    tell("nothing was found");
  } else {
    if (row_of == job_row && named.names.empty() && flags.selector.empty() && flags.phase.empty() &&
        flags.search.empty()) {
      add_job_rows(client, items, flags.trials, rows);
    } else {
      for (const Json& item : items) rows.push_back(row_of(item));
    }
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
