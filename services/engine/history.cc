#include "services/engine/history.h"

#include <set>

namespace trainledger::engine {
namespace {

template <class State>
int64_t load(const storage::Store& store, const std::string& stream, Moment moment, State& state,
             bool (*belongs)(EventType), State (*restore)(std::string_view)) {
  const auto snapshot = store.snapshot(stream);
  // A stream of the other kind has a snapshot of the other kind.
  if (snapshot && snapshot->reducer_version == reduce::kReducerVersion && snapshot->position <= moment.position &&
      belongs(store.stream_events(stream, 0, 1).at(0).type)) {
    state = restore(snapshot->state);
    if (state.time > moment.time) state = {};
  }
  int64_t folded = 0;
  storage::scan(store, stream, state.position, [&](const Event& event) {
    if (event.position > moment.position || event.time > moment.time || !belongs(event.type)) return false;
    reduce::reduce(state, event);
    ++folded;
    return true;
  });
  return folded;
}

}  // namespace

LoadedJob load_job(const storage::Store& store, const std::string& stream, Moment moment) {
  LoadedJob loaded;
  loaded.folded = load(store, stream, moment, loaded.job, belongs_to_job, reduce::restore);
  return loaded;
}

reduce::Job load_job_with_pod(const storage::Store& store, const std::string& stream, Position until,
                              const std::function<bool(const reduce::PodRecord&)>& is_wanted) {
  reduce::Job job;
  Position last = 0;
  bool has_it = false;
  storage::scan(store, stream, 0, [&](const Event& event) {
    if (event.position > until) return false;
    reduce::reduce(job, event);
    if (is_about_pod(event))
      has_it = std::ranges::any_of(job.pods, [&](const auto& item) { return is_wanted(item.second); });
    if (has_it) last = event.position;
    return has_it || last == 0;
  });
  return load_job(store, stream, {.position = last}).job;
}

std::vector<std::string> pod_uids_of(const storage::Store& store, const std::string& stream) {
  std::set<std::string> uids;
  storage::scan(store, stream, 0, [&](const Event& event) {
    if (is_about_pod(event)) uids.insert(text(field(event.body, "uid")));
    return true;
  });
  return {uids.begin(), uids.end()};
}

std::string warm_start_of(const storage::Store& store, const Json& study, const render::StudySpec& spec) {
  for (const auto& row :
       store.studies({.ns = namespace_of(study), .name = spec.warm_start, .newest_first = true, .limit = 2})) {
    if (row.stream == uid_of(study)) continue;
    return field(parse_json(row.view, "a stored study"), "objective", "metric") == spec.measure.objective ? row.stream
                                                                                                          : "";
  }
  return "";
}

LoadedStudy load_study(const storage::Store& store, const std::string& stream, Moment moment) {
  LoadedStudy loaded;
  loaded.folded = load(store, stream, moment, loaded.study, belongs_to_study, reduce::restore_study);
  return loaded;
}

}  // namespace trainledger::engine
