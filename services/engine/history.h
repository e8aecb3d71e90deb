#pragma once

#include "services/projections/curves.h"
#include "services/reduce/study_reduce.h"
#include "storage/store.h"

// The way from the log and its snapshots back to a job or study.
namespace trainledger::engine {

using storage::Moment;

// The state in the last usable snapshot by that moment; without a `uid` if there is none.
template <class State>
State last_snapshot(const storage::Store& store, const std::string& stream, Moment moment = {});

template <class State>
struct Loaded {
  State state;       // Without a `uid` if the stream had no events of this kind by then.
  int64_t work = 0;  // Of the events that were folded on top of the snapshot.
};

// A job or study as it was at `moment`: its snapshot, and the events after it.
template <class State>
Loaded<State> load(const storage::Store& store, const std::string& stream, Moment moment = {});

// What a stream's events up to `until` add to its history after the last snapshot, and that snapshot's position.
// Without `uses_snapshot` that is all of its history.
template <class State>
std::pair<storage::HistoryRows, Position> recent_history(const storage::Store& store, const std::string& stream,
                                                         Position until, bool uses_snapshot = true);
// Likewise for a job's curves, or for those of one metric.
std::pair<projections::NewPoints, Position> recent_points(const storage::Store& store, const std::string& stream,
                                                          Position until, const std::string& metric);

// All of a stream's rows of one kind up to `until`, by position.
template <class Row, class State>
std::vector<Row> history_of(const storage::Store& store, const std::string& stream, Position until,
                            bool uses_snapshot = true) {
  auto [recent, stored_until] = recent_history<State>(store, stream, until, uses_snapshot);
  std::vector<Row> rows;
  storage::scan_history<Row>(store, stream, stored_until, [&](Row row) { rows.push_back(std::move(row)); });
  std::ranges::stable_sort(rows, {}, &Row::position);
  std::ranges::move(recent.template of<Row>(), std::back_inserter(rows));
  return rows;
}

inline reduce::Job load_job(const storage::Store& store, const std::string& stream, Moment moment = {}) {
  return load<reduce::Job>(store, stream, moment).state;
}
inline reduce::Study load_study(const storage::Store& store, const std::string& stream, Moment moment = {}) {
  return load<reduce::Study>(store, stream, moment).state;
}

// The job as it was when it last had such a pod, for one that it has since let go of.
reduce::Job load_job_with_pod(const storage::Store& store, const std::string& stream, Position until,
                              const std::function<bool(const reduce::PodRecord&)>& is_wanted);

// Of every pod that the job ever had.
std::vector<std::string> pod_uids_of(const storage::Store& store, const std::string& stream);

// The UID of the study that this one takes up: the newest other of that name, if it had the same objective.
std::string warm_start_of(const storage::Store& store, const Metadata& study, const StudySpec& spec);

}  // namespace trainledger::engine
