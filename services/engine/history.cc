#include "services/engine/history.h"

#include <set>
#include "services/codec/events.h"
#include "services/engine/refold.h"
#include "services/model/error.h"
#include "services/projections/snapshots.h"
#include "services/projections/studies.h"

namespace trainledger::engine {
namespace {

// Folds the events between the state's position and the moment, and shows `visit` what each adds.
template <class State>
void fold_until(const storage::Store& store, const std::string& stream, Moment moment, State& state, auto visit) {
  constexpr auto kKind = std::is_same_v<State, reduce::Job> ? codec::StreamKind::kJob : codec::StreamKind::kStudy;
  if (state.position >= moment.position) return;
  storage::scan_records(store, stream, state.position, [&](const LogRecord& record) {
    if (record.position > moment.position || record.time > moment.time || codec::stream_kind_of(record.type) != kKind)
      return false;
    const Event event = codec::decode_event(record);
    visit(event, reduce::reduce(state, event));
    return record.position < moment.position;
  });
}

}  // namespace

template <class State>
State last_snapshot(const storage::Store& store, const std::string& stream, Moment moment) {
  State state;
  const auto snapshot = store.snapshot(stream, reduce::kReducerVersion, moment);
  if (!snapshot || (snapshot->of_study != 0) != std::is_same_v<State, reduce::Study>) return state;
  try {
    projections::restore(snapshot->state, state);
  } catch (const Error&) {
    return {};  // A snapshot only saves time.
  }
  return state;
}

template <class State>
Loaded<State> load(const storage::Store& store, const std::string& stream, Moment moment) {
  Loaded<State> loaded{last_snapshot<State>(store, stream, moment)};
  fold_until(store, stream, moment, loaded.state,
             [&](const Event&, const auto& history) { loaded.work += work_of(history); });
  return loaded;
}

template <class State>
std::pair<storage::HistoryRows, Position> recent_history(const storage::Store& store, const std::string& stream,
                                                         Position until, bool uses_snapshot) {
  State state = uses_snapshot ? last_snapshot<State>(store, stream, {until}) : State{};
  std::pair<storage::HistoryRows, Position> recent{{}, state.position};
  fold_until(store, stream, {until}, state, [&](const Event& event, const auto& history) {
    projections::add_history_rows(event, history, recent.first);
  });
  return recent;
}

std::pair<projections::NewPoints, Position> recent_points(const storage::Store& store, const std::string& stream,
                                                          Position until, const std::string& metric) {
  auto job = last_snapshot<reduce::Job>(store, stream, {until});
  std::pair<projections::NewPoints, Position> recent{{}, job.position};
  fold_until(store, stream, {until}, job, [&](const Event&, const reduce::History& history) {
    projections::add_points(history.points, recent.first, metric);
  });
  return recent;
}

template reduce::Job last_snapshot(const storage::Store&, const std::string&, Moment);
template reduce::Study last_snapshot(const storage::Store&, const std::string&, Moment);
template Loaded<reduce::Job> load(const storage::Store&, const std::string&, Moment);
template Loaded<reduce::Study> load(const storage::Store&, const std::string&, Moment);
template std::pair<storage::HistoryRows, Position> recent_history<reduce::Job>(const storage::Store&,
                                                                               const std::string&, Position, bool);
template std::pair<storage::HistoryRows, Position> recent_history<reduce::Study>(const storage::Store&,
                                                                                 const std::string&, Position, bool);

reduce::Job load_job_with_pod(const storage::Store& store, const std::string& stream, Position until,
                              const std::function<bool(const reduce::PodRecord&)>& is_wanted) {
  reduce::Job job;
  Position last = 0;
  bool has_it = false;
  storage::scan(store, stream, 0, [&](const Event& event) {
    if (event.position > until) return false;
    reduce::reduce(job, event);
    if (pod_in(event) != nullptr)
      has_it = std::ranges::any_of(job.pods, [&](const auto& item) { return is_wanted(item.second); });
    if (has_it) last = event.position;
    return has_it || last == 0;
  });
  return load_job(store, stream, {.position = last});
}

std::vector<std::string> pod_uids_of(const storage::Store& store, const std::string& stream) {
  std::set<std::string> uids;
  storage::scan(store, stream, 0, [&](const Event& event) {
    if (const Pod* pod = pod_in(event)) uids.insert(pod->uid);
    return true;
  });
  return {uids.begin(), uids.end()};
}

std::string warm_start_of(const storage::Store& store, const Metadata& study, const StudySpec& spec) {
  for (const auto& row : store.studies({.ns = study.ns, .name = spec.warm_start, .newest_first = true, .limit = 2})) {
    if (row.stream == study.uid) continue;
    return projections::study_in(row).objective.metric == spec.measure.objective ? row.stream : "";
  }
  return "";
}

}  // namespace trainledger::engine
