#include "services/engine/snapshots.h"

#include "services/codec/events.h"
#include "services/engine/history.h"
#include "services/engine/refold.h"
#include "services/model/error.h"

namespace trainledger::engine {
namespace {

// One that cannot be read is emptied.
storage::Snapshot without_saved_output(const storage::Snapshot& snapshot) {
  reduce::Job job;
  try {
    projections::restore(snapshot.state, job);
  } catch (const Error&) {
    return {snapshot.stream, snapshot.position};
  }
  reduce::erase_saved_output(job);
  return projections::snapshot_of(job);
}

}  // namespace

template <class State>
int64_t stage_snapshots(const storage::Store& store, const std::string& stream, bool at_rest, storage::Commit& staged) {
  Refold<State> refold(store, last_snapshot<State>(store, stream));
  // What lies beyond that snapshot belongs to one that cannot be used.
  const Position start = staged.cleared[stream] = refold.state().position;
  const auto fold = [&](const Event& event) {
    refold.fold(event);
    if (refold.is_snapshot_due()) staged.history.take(refold.take_snapshot());
    return true;
  };
  storage::scan(store, stream, start, fold);
  for (const LogRecord& record : staged.events) {
    if (record.stream == stream) fold(codec::decode_event(record));
  }
  if (refold.is_snapshot_due(at_rest)) staged.history.take(refold.take_snapshot());
  return refold.work();
}

template int64_t stage_snapshots<reduce::Job>(const storage::Store&, const std::string&, bool, storage::Commit&);
template int64_t stage_snapshots<reduce::Study>(const storage::Store&, const std::string&, bool, storage::Commit&);

void stage_erasures(const storage::Store& store, storage::Commit& staged) {
  for (const auto& [stream, before] : staged.erased) {
    for (const Position position : store.snapshot_positions(stream)) {
      const auto stored = store.snapshot(stream, reduce::kReducerVersion, {.position = position});
      const bool is_sound = stored && stored->position == position;
      storage::Snapshot erased = is_sound ? without_saved_output(*stored) : storage::Snapshot{stream, position};
      if (!is_sound || erased.state != stored->state) staged.erased_snapshots.push_back(std::move(erased));
    }
    for (storage::Snapshot& snapshot : staged.history.snapshots) {
      if (snapshot.stream == stream && snapshot.position < before) snapshot = without_saved_output(snapshot);
    }
  }
}

}  // namespace trainledger::engine
