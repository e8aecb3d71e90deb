#include "services/json/utf8.h"
#include "services/model/strings.h"
#include "services/projections/studies.h"
#include "services/projections/trials.h"
#include "services/reduce/study_summary.h"
#include "services/telemetry/exposition.h"

// The series of studies and their trials.
namespace trainledger::telemetry {
namespace {

void add_trial(const TrialSummary& trial, StringMap labels, Exposition& out) {
  labels["trial"] = trial.name;
  const auto with = [&](StringMap more) {
    more.insert(labels.begin(), labels.end());
    return more;
  };
  if (trial.objective)
    out.add("trial_objective", "A recent trial's objective.", with({{"phase", name_of(trial.phase)}}),
            *trial.objective);
  size_t exported = 0;
  for (const auto& [name, value] : trial.parameters) {
    if (exported++ == kMaxParametersPerTrial) return;
    if (const auto number = finite_number(value)) {
      out.add("trial_parameter", "A recent trial's numeric parameter.", with({{"parameter", name}}), *number);
    } else {
      out.add("trial_parameter_info", "1 for a recent trial's parameter that is not a number.",
              with({{"parameter", name}, {"value", shorten(value, 128)}}), 1);
    }
  }
}

void add_study(const StudySummary& study, const StringMap& labels, Exposition& out) {
  const auto with = [&](const char* label, const std::string& value) {
    StringMap all = labels;
    all[label] = value;
    return all;
  };
  const TrialCounts& counts = study.counts;
  using enum TrialPhase;
  for (const auto& [phase, count] : {std::pair(kPending, counts.pending),
                                     {kRunning, counts.running},
                                     {kSucceeded, counts.succeeded},
                                     {kFailed, counts.failed},
                                     {kPruned, counts.pruned},
                                     {kKilled, counts.killed}})
    out.add("study_trials", "A study's trials, by phase.", with("phase", name_of(phase)), static_cast<double>(count));
  if (study.best && study.best->objective)
    out.add("study_best_objective", "The best objective of a study's trials so far.",
            with("metric", study.objective.metric), *study.best->objective);
  if (study.stuck)
    out.add("study_stuck", "1 for a study that cannot move on, with the reason.", with("reason", study.reason), 1);
}

}  // namespace

void add_study_series(const Scrape& request, Exposition& out) {
  std::map<std::pair<std::string, std::string>, std::map<std::string, int64_t>> counts;
  for (const auto& group : request.store.study_counts()) {
    if (request.studies.admits(group.ns, request.now, group.kind))
      counts[{group.ns, group.kind}][group.phase] = group.count;
  }
  for (auto& [group, by_phase] : counts) {
    for (const char* phase : kStudyPhases)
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
    const StudySummary study = projections::study_in(row);
    if ((!row.live && study.finished_at < query.changed_since) ||
        !studies.insert(object_key(row.kind, row.ns, row.name)).second)
      continue;
    const StringMap labels = {{"namespace", row.ns}, {"kind", row.kind}, {"study", row.name}};
    add_study(study, labels, out);
    const int64_t total = study.counts.total;
    const int64_t shown = std::min({total, kMaxTrialsPerStudy, static_cast<int64_t>(kMaxTrialSeries - trials)});
    trials += shown;
    omitted_trials += total - shown;
    for (const auto& trial : request.store.trials({.study = row.stream, .above_number = total - shown})) {
      if (trial.number <= total) add_trial(projections::trial_in(trial), labels, out);
    }
  }
  out.add_cap("studies", kMaxStudySeries, omitted_studies);
  out.add_cap("trials", kMaxTrialSeries, omitted_trials);
}

}  // namespace trainledger::telemetry
