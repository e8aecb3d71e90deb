#include <fmt/core.h>

#include "api/curves.h"
#include "api/routes.h"
#include "api/timeline.h"
#include "services/codec/codec.h"
#include "services/codec/trees.h"
#include "services/engine/imported.h"
#include "services/json/mask.h"
#include "services/model/mask.h"
#include "services/model/strings.h"
#include "services/projections/studies.h"
#include "services/projections/trials.h"
#include "services/reduce/study_status.h"
#include "services/reduce/study_summary.h"

namespace trainledger::api {
namespace {

constexpr size_t kDefaultCurves = 50;
constexpr size_t kMaxCurves = 100;
constexpr size_t kDefaultPoints = 200;

reduce::Study load(const Call& call, const storage::StudyRow& study) {
  return engine::load_study(call.backing.store, study.stream, call.moment());
}

}  // namespace

Response list_studies(const Call& call) {
  const auto query = call.list_query(engine::Permission::kListStudies, {kStudyPhases.begin(), kStudyPhases.end()});
  return page_response(query, call.backing.store.studies(query), [](const storage::StudyRow& row) { return row.view; });
}

Response get_study(const Call& call) {
  if (call.choice("format", {"json", "csv"}) == "csv") {
    if (call.parameters.contains("at")) refuse("at", "cannot be combined with format=csv");
    return list_trials(call);
  }
  const storage::StudyRow study = call.find_study();
  return {.body = call.parameters.contains("at") ? codec::encode(reduce::summary_of(load(call, study))) : study.view};
}

Response get_study_timeline(const Call& call) {
  const storage::StudyRow study = call.find_study();
  return timeline_response(call.backing.store, study,
                           call.parameters.contains("at") ? load(call, study).position : storage::kEnd);
}

Response get_study_desired(const Call& call) {
  const reduce::Study study = load(call, call.find_study());
  return json_response(
      masked({{"study", tree_of(study.object)}, {"desiredStatus", codec::to_tree(reduce::desired_status(study))}}));
}

Response get_importance(const Call& call) {
  const reduce::Study study = load(call, call.find_study());
  std::vector<search::Trial> trials;
  for (const auto& row : call.backing.store.trials({study.uid})) {
    search::Trial trial = engine::search_trial(projections::trial_in(row), study.spec.measure.maximize);
    if (trial.state == search::Trial::State::kComplete) trials.push_back(std::move(trial));
  }
  // An observed study may be one that we could not run, with bounds that mean nothing.
  const bool sound = std::ranges::none_of(
      study.spec.errors, [](const FieldError& error) { return error.field.starts_with("spec.parameters"); });
  std::vector<Json> items;
  if (sound && !study.spec.space.empty()) {
    for (const auto& [name, share] : search::importance(study.spec.space, trials))
      items.push_back({{"name", name}, {"importance", share}});
  }
  std::ranges::stable_sort(items, std::greater(), [](const Json& item) { return item["importance"].get<double>(); });
  return json_response({{"items", items}, {"trials", trials.size()}});
}

// The curves of a study's own trials need no right beyond that to the study.
Response get_trial_curves(const Call& call) {
  const storage::StudyRow row = call.find_study();
  const storage::Store& store = call.backing.store;
  const StudySummary study = projections::study_in(row);
  const size_t most = most_points(call, kDefaultPoints);
  const std::string names = call.text("trials");
  std::vector<storage::TrialRow> trials;
  if (names.empty()) {
    trials = store.trials(
        {.study = row.stream, .above_number = std::max<int64_t>(study.counts.total - int64_t{kDefaultCurves}, 0)});
  } else if (const auto chosen = split(names, ','); chosen.size() > kMaxCurves) {
    refuse("trials", fmt::format("may name at most {}", kMaxCurves));
  } else {
    for (const auto name : chosen) trials.push_back(find_trial(call, row, std::string(name)));
  }
  const std::string metric = text_or(call.text("metric"), study.objective.metric);
  std::vector<WantedCurves> wanted;
  bool may_be_imported = false;
  for (const auto& trial : trials) {
    const TrialSummary summary = projections::trial_in(trial);
    wanted.push_back({summary.job, fmt::format(R"("trial":{},)", dump(trial.name))});
    may_be_imported = may_be_imported || summary.origin == TrialOrigin::kObserved;
  }
  if (may_be_imported) {
    engine::for_each_import(store, row.stream, [&](const TrialImported& imported) {
      if (const auto trial = std::ranges::find(trials, imported.name, &storage::TrialRow::name); trial != trials.end())
        wanted[trial - trials.begin()].imported = imported.samples;
    });
  }
  std::erase_if(wanted, [](const WantedCurves& one) { return one.job.empty() && one.imported.empty(); });
  return series_response(store, std::move(wanted), metric, storage::kEnd, most);
}

}  // namespace trainledger::api
