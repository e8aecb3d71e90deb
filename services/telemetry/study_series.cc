#include "services/model/strings.h"
#include "services/reduce/study_view.h"
#include "services/telemetry/exposition.h"

// The series of studies and their trials.
namespace trainledger::telemetry {
namespace {

void add_trial(const Json& trial, StringMap labels, Exposition& out) {
  labels["trial"] = text(field(trial, "name"));
  const auto with = [&](StringMap more) {
    more.insert(labels.begin(), labels.end());
    return more;
  };
  if (const Json& objective = field(trial, "objective"); objective.is_number())
    out.add("trial_objective", "A recent trial's objective.", with({{"phase", text(field(trial, "phase"))}}),
            objective.get<double>());
  size_t exported = 0;
  for (const auto& [name, value] : string_map(field(trial, "parameters"))) {
    if (exported++ == kMaxParametersPerTrial) return;
    if (const auto number = finite_number(value)) {
      out.add("trial_parameter", "A recent trial's numeric parameter.", with({{"parameter", name}}), *number);
    } else {
      out.add("trial_parameter_info", "1 for a recent trial's parameter that is not a number.",
              with({{"parameter", name}, {"value", shorten(value, 128)}}), 1);
    }
  }
}

void add_study(const Json& study, const StringMap& labels, Exposition& out) {
  const auto with = [&](const char* label, const std::string& value) {
    StringMap all = labels;
    all[label] = value;
    return all;
  };
  for (const char* phase : reduce::kTrialPhases)
    out.add("study_trials", "A study's trials, by phase.", with("phase", phase),
            static_cast<double>(integer(field(study, "counts", lower(phase)))));
  if (const Json& best = field(study, "best", "objective"); best.is_number())
    out.add("study_best_objective", "The best objective of a study's trials so far.",
            with("metric", text(field(study, "objective", "metric"))), best.get<double>());
  if (flag(field(study, "stuck")))
    out.add("study_stuck", "1 for a study that cannot move on, with the reason.",
            with("reason", text(field(study, "reason"))), 1);
}

}  // namespace

void add_study_series(const Scrape& request, Exposition& out) {
  std::map<std::pair<std::string, std::string>, std::map<std::string, int64_t>> counts;
  for (const auto& group : request.store.study_counts()) {
    if (request.studies.admits(group.ns, request.now, group.kind))
      counts[{group.ns, group.kind}][group.phase] = group.count;
  }
  for (auto& [group, by_phase] : counts) {
    for (const char* phase : reduce::kStudyPhases)
      out.add("studies", "Studies that are not deleted, by phase.",
              {{"namespace", group.first}, {"kind", group.second}, {"phase", phase}},
              static_cast<double>(by_phase[phase]));
  }

  storage::JobQuery query{
      .scope = request.studies, .deleted = false, .live_only = true, .newest_first = true, .limit = SIZE_MAX};
  auto rows = request.store.studies(query);
  query.live_only = false;
  query.changed_since = request.now - kStudySeriesLife;
  std::ranges::move(request.store.studies(query), std::back_inserter(rows));
  std::set<std::string> studies;
  size_t trials = 0, omitted_studies = 0, omitted_trials = 0;
  for (const auto& row : rows) {
    if (studies.size() >= kMaxStudySeries) {
      ++omitted_studies;
      continue;
    }
    const Json study = parse_json(row.view, "a stored study");
    if ((!row.live && time_of(field(study, "finishedAt")) < query.changed_since) ||
        !studies.insert(object_key(row.kind, row.ns, row.name)).second)
      continue;
    const StringMap labels = {{"namespace", row.ns}, {"kind", row.kind}, {"study", row.name}};
    add_study(study, labels, out);
    const int64_t total = integer(field(study, "counts", "total"));
    const int64_t shown = std::min({total, kMaxTrialsPerStudy, static_cast<int64_t>(kMaxTrialSeries - trials)});
    trials += shown;
    omitted_trials += total - shown;
    for (const auto& trial : request.store.trials({.study = row.stream, .above_number = total - shown})) {
      if (trial.number <= total) add_trial(parse_json(trial.view, "a stored trial"), labels, out);
    }
  }
  out.add_cap("studies", kMaxStudySeries, omitted_studies);
  out.add_cap("trials", kMaxTrialSeries, omitted_trials);
}

}  // namespace trainledger::telemetry
