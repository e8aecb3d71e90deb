#pragma once

#include <set>
#include "services/engine/history.h"
#include "services/engine/parking.h"
#include "services/engine/refold.h"
#include "services/engine/snapshots.h"

namespace trainledger::engine {

using Decisions = std::map<std::string, reduce::Decision>;

// With few events in rows, those of many streams share a page of their index, and a commit writes fewer pages.
inline constexpr int64_t kWorkPerSealing = 64;

// The jobs, or the studies, that are in memory, and what the next commit owes each.
template <class State>
class Streams {
 public:
  explicit Streams(const storage::Store& store) : store_(store) {}

  // nullptr if it is not in memory.
  State* held(const std::string& stream) {
    const auto found = states_.find(stream);
    return found == states_.end() ? nullptr : &found->second;
  }

  // Brings one into memory, where it stays until it is dropped. nullptr if the store has no such stream.
  State* load(const std::string& stream) {
    Loaded<State> loaded = engine::load<State>(store_, stream);
    if (loaded.state.uid.empty()) return nullptr;
    work_since_snapshot_[stream] = loaded.work;
    touched_.insert(stream);
    return &(states_[stream] = std::move(loaded.state));
  }

  void drop(const std::string& stream) {
    work_since_snapshot_.erase(stream);
    touched_.erase(stream);
    states_.erase(stream);
  }

  // Folds an event of a stream that is new or in memory, and stages the rows that it adds.
  auto fold(const Event& event, storage::Commit& staged) {
    State& state = states_[event.stream];
    auto history = reduce::reduce(state, event);
    projections::add_rows_at_once(event, state, history, staged);
    int64_t& work = work_since_snapshot_[event.stream];
    if (work % kWorkPerSealing + work_of(history) >= kWorkPerSealing) staged.sealed.insert(event.stream);
    work += work_of(history);
    touched_.insert(event.stream);
    changed_.insert(event.stream);
    return history;
  }

  // Parks one that is in memory if `work` throws.
  void guard(const std::string& stream, const std::function<void(const State&)>& work) {
    State& state = states_.at(stream);
    run_or_park(state.parked, [&] { work(state); });
    if (!state.parked.empty()) touched_.insert(stream);
  }

  // Decides on each that was touched. `stage_rows` is given those that have changed, and whether each is live.
  void flush(Decisions& decisions, storage::Commit& staged, const std::function<void(State&, bool live)>& stage_rows) {
    for (const auto& stream : std::exchange(touched_, {})) decisions[stream] = flush_one(stream, staged, stage_rows);
  }

  reduce::Decision flush_one(const std::string& stream, storage::Commit& staged,
                             const std::function<void(State&, bool live)>& stage_rows) {
    State& state = states_.at(stream);
    reduce::Decision decision = decide_or_park(state);
    if ((changed_.erase(stream) == 0 && state.parked.empty()) || state.object.is_null()) return decision;
    stage_rows(state, decision.live);
    if (!state.parked.empty()) return {.live = false};
    int64_t& work = work_since_snapshot_[stream];
    // A job may be flushed twice for one commit, which can hold only one set of its snapshots.
    const bool is_due =
        work >= (decision.live ? work_per_snapshot(state) : kWorkPerSnapshotAtRest) && !staged.cleared.contains(stream);
    if (is_due) work = stage_snapshots<State>(store_, stream, !decision.live, staged);
    if (!decision.live) staged.sealed.insert(stream);
    return decision;
  }

  // Has the next commit decide for it, although it may not have changed.
  void touch(const std::string& stream) { touched_.insert(stream); }
  // Its decision and its rows wait until it is touched again.
  void postpone(const std::string& stream) { touched_.erase(stream); }
  void mark_changed(const std::string& stream) { changed_.insert(stream); }

  bool has_changed(const std::string& stream) const { return changed_.contains(stream); }
  int64_t work_since_snapshot(const std::string& stream) const { return work_since_snapshot_.at(stream); }
  const std::set<std::string>& touched() const { return touched_; }
  const std::map<std::string, State>& all() const { return states_; }

 private:
  const storage::Store& store_;
  std::map<std::string, State> states_;
  std::map<std::string, int64_t> work_since_snapshot_;
  std::set<std::string> touched_;
  std::set<std::string> changed_;  // Since their rows were last staged.
};

}  // namespace trainledger::engine
