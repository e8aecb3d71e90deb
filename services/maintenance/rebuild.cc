#include "services/maintenance/rebuild.h"

#include <spdlog/spdlog.h>

#include "services/codec/events.h"
#include "services/engine/parking.h"
#include "services/engine/refold.h"
#include "services/model/strings.h"
#include "services/projections/jobs.h"
#include "services/projections/marks.h"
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
  const auto take = [&](storage::HistoryRows rows) {
    for (const storage::CurveRow& curve : rows.curves) bytes += sizeof curve + curve.points.size();
    for (const storage::TimelineRow& told : rows.timeline) bytes += sizeof told + told.entries.size();
    bytes += rows.snapshots.back().state.size();
    commit.history.take(std::move(rows));
    if (bytes < kBytesPerCommit) return;
    store.append(std::exchange(commit, {}));
    bytes = 0;
  };
  for (const auto& row : page) {
    commit.cleared[row.stream] = 0;
    storage::Commit rows = refold(store, row.stream, {.take = take});
    commit.sealed.insert(row.stream);
    move_rows(rows.jobs, commit.jobs);
    move_rows(rows.studies, commit.studies);
    move_rows(rows.trials, commit.trials);
    move_rows(rows.usage, commit.usage);
  }
  store.append(commit);
}

void add_last_rows(reduce::Job& job, bool live, const std::vector<AttemptSummary>& archived, storage::Commit& rows) {
  engine::run_or_park(job.parked, [&] { projections::add_usage_rows(job, reduce::usage_of(job), rows); });
  const auto summary = engine::summary_or_park(job);
  rows.jobs.push_back(projections::job_row(job, summary, live && job.parked.empty(), archived));
}

void add_last_rows(reduce::Study& study, bool live, const std::vector<AttemptSummary>& /*archived*/,
                   storage::Commit& rows) {
  const auto summary = engine::summary_or_park(study);
  rows.studies.push_back(projections::study_row(study, summary, live && study.parked.empty()));
  std::map<int64_t, storage::TrialRow> latest;
  for (auto& row : std::exchange(rows.trials, {})) latest[row.number] = std::move(row);
  for (auto& [number, row] : latest) rows.trials.push_back(std::move(row));
}

template <class State>
storage::Commit refold_as(const storage::Store& store, const std::string& stream, const Snapshotting& snapshots,
                          Position until) {
  storage::Commit rows;
  engine::Refold<State> refold(store, {});
  State& state = refold.state();
  std::vector<AttemptSummary> archived;
  storage::scan(store, stream, 0, [&](const Event& event) {
    if (event.position > until) return false;
    auto history = refold.fold(event);
    projections::add_rows_at_once(event, state, history, rows);
    if constexpr (requires { history.archived_attempts; })
      std::ranges::move(history.archived_attempts, std::back_inserter(archived));
    if (snapshots.positions ? std::ranges::binary_search(*snapshots.positions, event.position)
                            : refold.is_snapshot_due())
      snapshots.take(refold.take_snapshot());
    return true;
  });
  if (state.object.is_null()) return rows;
  const bool live = engine::decide_or_park(state).live;
  if (!snapshots.positions && state.parked.empty() && refold.is_snapshot_due(!live))
    snapshots.take(refold.take_snapshot());
  add_last_rows(state, live, archived, rows);
  return rows;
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
    return refold(store, stream, {.take = [](const storage::HistoryRows&) {}});
  };
}

storage::Commit refold(const storage::Store& store, const std::string& stream, const Snapshotting& snapshots,
                       Position until) {
  const auto first = store.stream_events(stream, 0, 1);
  switch (first.empty() ? codec::StreamKind::kStore : codec::stream_kind_of(first.front().type)) {
    case codec::StreamKind::kJob:
      return refold_as<reduce::Job>(store, stream, snapshots, until);
    case codec::StreamKind::kStudy:
      return refold_as<reduce::Study>(store, stream, snapshots, until);
    case codec::StreamKind::kStore:
      break;
  }
  return {};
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
