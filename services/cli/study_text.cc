#include "services/cli/study_text.h"

#include <fmt/core.h>

#include "services/cli/progress.h"
#include "services/json/utf8.h"
#include "services/model/strings.h"

namespace trainledger::cli {
namespace {

std::string objective_of(const Json& study, const Json& trial) {
  if (const Json& value = field(trial, "objective"); value.is_number())
    return fmt::format("{:.6g}", value.get<double>());
  const std::string_view metric = text(field(study, "objective", "metric"));
  const std::string& so_far = text(field(trial, "progress", "metrics", metric));
  return so_far.empty() ? "-" : "(" + brief_number(so_far) + ")";
}

}  // namespace

std::vector<Row> trial_rows(const Json& study, const Json& trials) {
  std::vector<Row> rows = {{"#", "NAME", "PHASE", upper(text(field(study, "objective", "metric")))}};
  for (const Json& other : field(study, "otherObjectives")) rows[0].push_back(upper(text(field(other, "metric"))));
  for (const Json& parameter : field(study, "parameters")) rows[0].push_back(upper(text(field(parameter, "name"))));
  rows[0].insert(rows[0].end(), {"DURATION", "REASON"});
  for (const Json& trial : trials) {
    const bool is_best = flag(field(trial, "onFront")) || field(trial, "number") == field(study, "best", "number");
    Row& row = rows.emplace_back(Row{dump(trial["number"]) + (is_best ? "*" : ""), text(trial["name"]),
                                     text(trial["phase"]), objective_of(study, trial)});
    for (const Json& other : field(study, "otherObjectives"))
      row.push_back(brief_number(text_or(field(trial, "metrics", text(field(other, "metric")), "atObjective"), "-")));
    for (const Json& parameter : field(study, "parameters")) {
      const Json& value = field(trial, "parameters", text(field(parameter, "name")));
      row.push_back(value.is_null() ? "-" : shorten(text(value), 40));
    }
    const Json& seconds = trial["durationSeconds"];
    row.push_back(seconds.is_number() ? format_duration(std::llround(seconds.get<double>() * kSecond)) : "-");
    const bool plain = trial["reason"] == trial["phase"] || trial["phase"] == "Succeeded";
    row.push_back(plain ? "" : text(trial["reason"]) + ": " + shorten(text(trial["message"]), 120));
  }
  return rows;
}

std::string trial_counts(const Json& study) {
  const auto count = [&](const char* phase) { return integer(field(study, "counts", phase)); };
  const Json& budget = field(study, "maxTrials");
  std::string line =
      fmt::format("{}{} finished", count("succeeded") + count("failed") + count("pruned") + count("killed"),
                  budget.is_null() ? "" : "/" + dump(budget));
  for (const char* phase : {"pending", "running", "pruned", "killed", "failed"}) {
    if (count(phase) > 0) line += fmt::format(", {} {}", count(phase), phase);
  }
  return line;
}

std::string best_trial(const Json& study) {
  const Json& best = field(study, "best");
  if (best.is_null()) return "";
  std::string line = fmt::format("{}={} ({}:", text(field(study, "objective", "metric")), objective_of(study, best),
                                 text(best["name"]));
  for (const auto& [name, value] : string_map(best["parameters"])) line += fmt::format(" {}={}", name, value);
  const std::string& caveat = text(field(study, "bestCaveat"));
  return line + ")" + (caveat.empty() ? "" : "; " + caveat);
}

Json newest_trials(const Client& client, const Json& study, size_t count) {
  Json trials =
      client.get(JobName::of(study).path("/trials", {{"order", "desc"}, {"limit", std::to_string(count)}}))["items"];
  std::reverse(trials.begin(), trials.end());
  return trials;
}

}  // namespace trainledger::cli
