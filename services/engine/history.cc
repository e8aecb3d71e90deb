#include "services/engine/history.h"

#include <set>
#include "services/codec/events.h"
#include "services/model/error.h"
#include "services/projections/snapshots.h"
#include "services/projections/studies.h"

namespace trainledger::engine {

template <class State>
Loaded<State> load(const storage::Store& store, const std::string& stream, Moment moment) {
  constexpr auto kKind = std::is_same_v<State, reduce::Job> ? codec::StreamKind::kJob : codec::StreamKind::kStudy;
  Loaded<State> loaded;
  const auto snapshot = store.snapshot(stream);
  // A stream of the other kind has a snapshot of the other kind.
  if (snapshot && snapshot->reducer_version == reduce::kReducerVersion && snapshot->position <= moment.position &&
      codec::stream_kind_of(store.stream_events(stream, 0, 1).at(0).type) == kKind) {
    try {
      projections::restore(snapshot->state, loaded.state);
    } catch (const Error&) {
      loaded.state = {};  // A snapshot only saves time.
    }
    if (loaded.state.time > moment.time) loaded.state = {};
  }
  storage::scan_records(store, stream, loaded.state.position, [&](const LogRecord& record) {
    if (record.position > moment.position || record.time > moment.time || codec::stream_kind_of(record.type) != kKind)
      return false;
    reduce::reduce(loaded.state, codec::decode_event(record));
    ++loaded.folded;
    return true;
  });
  return loaded;
}

template Loaded<reduce::Job> load(const storage::Store&, const std::string&, Moment);
template Loaded<reduce::Study> load(const storage::Store&, const std::string&, Moment);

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
