#include "services/maintenance/rebuild.h"

#include <spdlog/spdlog.h>

#include "services/engine/history.h"
#include "services/engine/parking.h"
#include "services/model/strings.h"
#include "services/projections/history.h"
#include "services/projections/jobs.h"
#include "services/projections/marks.h"
#include "services/projections/snapshots.h"
#include "services/projections/studies.h"
#include "services/projections/tallies.h"
#include "services/projections/usage.h"
#include "services/reduce/study_decide.h"

namespace trainledger::maintenance {
namespace {

constexpr size_t kBytesPerCommit = size_t{4} << 20U;

template <class Row>
void move_rows(std::vector<Row>& from, std::vector<Row>& to) {
  to.insert(to.end(), std::make_move_iterator(from.begin()), std::make_move_iterator(from.end()));
}

void refold_streams(storage::Store& store, const std::vector<storage::JobRow>& page) {
  storage::Commit commit;
  size_t bytes = 0;
  const auto count = [&](size_t more) {
    bytes += more;
    if (bytes < kBytesPerCommit) return;
    store.append(std::exchange(commit, {}));
    bytes = 0;
  };
  const auto take_curves = [&](std::vector<storage::CurveRow> curves) {
    for (storage::CurveRow& curve : curves)
      count(sizeof curve + commit.curves.emplace_back(std::move(curve)).points.size());
  };
  for (const auto& row : page) {
    const auto snapshot = store.snapshot(row.stream);
    commit.cleared.push_back(row.stream);
    auto [rows, state] = refold(store, row.stream, take_curves, storage::kEnd, snapshot ? snapshot->position : 0);
    size_t told = 0;
    for (const storage::TimelineRow& entry : rows.timeline) told += sizeof entry + entry.entries.size();
    if (snapshot)
      commit.snapshots.push_back({row.stream, snapshot->position, reduce::kReducerVersion, std::move(state)});
    move_rows(rows.jobs, commit.jobs);
    move_rows(rows.studies, commit.studies);
    move_rows(rows.trials, commit.trials);
    move_rows(rows.timeline, commit.timeline);
    move_rows(rows.usage, commit.usage);
    count(told);
  }
  store.append(commit);
}

}  // namespace

void rebuild_stale_tables(storage::Store& store, const std::vector<std::string>& metric_labels) {
  StringMap marks = projections::table_marks(metric_labels);
  if (store.head().position == 0) return;
  if (!projections::has_current_tables(store)) {
    spdlog::info("rebuilding the tables from the log's {} events, for this release", store.head().position);
    for (const bool studies : {false, true})
      for_each_page(store, studies, [&](const auto& page) { refold_streams(store, page); });
    store.append({.cursors = {{projections::kTablesCursor, marks[projections::kTablesCursor]}}});
  }
  if (store.cursors()[projections::kTalliesCursor] == marks[projections::kTalliesCursor]) return;
  const std::string old_mark = store.cursors()[projections::kTalliesCursor];
  const auto old_labels = split(std::string_view(old_mark).substr(old_mark.find(' ') + 1), ',');
  storage::Commit commit{.cursors = marks, .clears_tallies = true};
  projections::Tallies under_old_labels;
  for_each_page(store, /*studies=*/false, [&](const auto& page) {
    for (const auto& row : page) {
      const JobSummary job = projections::job_without_pods_in(row);
      projections::add_tallies({}, projections::facts_in(job, metric_labels), commit.tallies);
      projections::add_tallies({}, projections::facts_in(job, {old_labels.begin(), old_labels.end()}),
                               under_old_labels);
    }
  });
  projections::carry_over_counters(store.tallies(), under_old_labels, metric_labels, commit.tallies);
  store.append(commit);
}

void replay_damaged_rows(storage::Store& store) {
  store.replay_rows = [&store](const std::string& stream) {
    if (!store.has_stale_rows)
      spdlog::warn("a stored row of {} is damaged, and is read from the log instead; run `trainledger verify`", stream);
    return refold(store, stream, [](const auto& /*curves*/) {}).rows;
  };
}

Refolded refold(const storage::Store& store, const std::string& stream, const CurveSink& take_curves, Position until,
                Position snapshot_at) {
  Refolded result;
  storage::Commit& rows = result.rows;
  reduce::Job job;
  reduce::Study study;
  std::vector<AttemptSummary> archived;
  storage::scan(store, stream, 0, [&](const Event& event) {
    if (event.position > until) return false;
    if (belongs_to_study(event)) {
      projections::add_history_rows(event, study, reduce::reduce(study, event), rows);
    } else if (belongs_to_job(event)) {
      reduce::History history = reduce::reduce(job, event);
      std::ranges::move(history.archived_attempts, std::back_inserter(archived));
      projections::add_history_rows(event, job, history, rows);
    }
    if (!rows.curves.empty()) take_curves(std::exchange(rows.curves, {}));
    if (event.position == snapshot_at)
      result.state_at_snapshot = study.uid.empty() ? projections::snapshot_of(job) : projections::snapshot_of(study);
    return true;
  });
  if (!job.object.is_null()) {
    const bool live = engine::decide_or_park(job).live;
    engine::run_or_park(job.parked, [&] { projections::add_usage_rows(job, reduce::usage_of(job), rows); });
    const auto summary = engine::summary_or_park(job);
    rows.jobs.push_back(projections::job_row(job, summary, live && job.parked.empty(), archived));
  }
  if (!study.object.is_null()) {
    const bool live = engine::decide_or_park(study).live;
    const auto summary = engine::summary_or_park(study);
    rows.studies.push_back(projections::study_row(study, summary, live && study.parked.empty()));
  }
  std::map<int64_t, storage::TrialRow> latest;
  for (auto& row : std::exchange(rows.trials, {})) latest[row.number] = std::move(row);
  for (auto& [number, row] : latest) rows.trials.push_back(std::move(row));
  return result;
}

void for_each_page(const storage::Store& store, bool studies,
                   const std::function<void(const std::vector<storage::JobRow>&)>& visit) {
  for (storage::JobQuery query;;) {
    const auto page = studies ? store.studies(query) : store.jobs(query);
    if (page.empty()) return;
    visit(page);
    query.after = {page.back().created_at, page.back().first_position};
  }
}

}  // namespace trainledger::maintenance
