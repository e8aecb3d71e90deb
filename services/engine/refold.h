#pragma once

#include "services/projections/curves.h"
#include "services/projections/history.h"
#include "services/projections/snapshots.h"

namespace trainledger::engine {

// A shorter stream folds faster than its snapshot would be written, and takes less room. Work is counted in events.
inline constexpr int64_t kWorkPerSnapshot = 256;
// One that is at rest will be read more often than written.
inline constexpr int64_t kWorkPerSnapshotAtRest = 64;

inline int64_t work_of(const reduce::StudyHistory& /*history*/) { return 1; }
inline int64_t work_of(const reduce::History& history) {
  constexpr int64_t kSamplesPerEvent = 8;
  return 1 + std::ssize(history.points) / kSamplesPerEvent;
}

inline int64_t work_per_snapshot(const reduce::Study& /*study*/) { return kWorkPerSnapshot; }
inline int64_t work_per_snapshot(const reduce::Job& job) {
  return std::max(kWorkPerSnapshot, 2 * std::ssize(job.pods));
}

// Folds a stream's events on from a snapshot, or from the start, and makes its next snapshots with their history.
template <class State>
class Refold {
 public:
  Refold(const storage::Store& store, State start) : store_(store), state_(std::move(start)), start_(state_.position) {}

  auto fold(const Event& event) {
    auto history = reduce::reduce(state_, event);
    work_ += work_of(history);
    projections::add_history_rows(event, history, rows_);
    if constexpr (requires { history.points; }) projections::add_points(history.points, points_);
    return history;
  }

  State& state() { return state_; }
  // Since the last snapshot.
  int64_t work() const { return work_; }
  bool is_snapshot_due(bool at_rest = false) const {
    return work_ >= (at_rest ? kWorkPerSnapshotAtRest : work_per_snapshot(state_));
  }

  // A snapshot of the state as it is, and the history since the one before.
  storage::HistoryRows take_snapshot() {
    storage::HistoryRows rows = std::exchange(rows_, {});
    rows.snapshots.push_back(projections::snapshot_of(state_));
    for (auto& [name, points] : std::exchange(points_, {})) {
      auto curve = curves_.find(name);
      if (curve == curves_.end())
        curve = curves_.emplace(name, projections::head_of(store_, state_.uid, name, start_)).first;
      curve->second.write(std::move(points), {.stream = state_.uid, .position = state_.position, .curve = name}, rows);
    }
    work_ = 0;
    return rows;
  }

 private:
  const storage::Store& store_;
  State state_;
  Position start_;
  int64_t work_ = 0;
  storage::HistoryRows rows_;
  projections::NewPoints points_;
  std::map<storage::CurveName, projections::CurveWriter> curves_;
};

}  // namespace trainledger::engine
