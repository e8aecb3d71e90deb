#include "services/engine/history.h"

#include <set>

#include "services/model/mask.h"
#include "services/reduce/study_view.h"
#include "services/reduce/view.h"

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

void add_timeline_row(const Event& event, const std::vector<reduce::TimelineEntry>& timeline, storage::Commit& commit) {
  Json entries = Json::array();
  for (const auto& item : timeline) {
    entries.push_back({{"time", format_time(item.time)},
                       {"type", item.warning ? "Warning" : "Normal"},
                       {"reason", item.reason},
                       {"message", mask_text(item.message)}});
    if (!item.pod.empty()) entries.back()["pod"] = item.pod;
  }
  if (!entries.empty()) commit.timeline.push_back({event.stream, event.position, dump(entries)});
}

}  // namespace

void add_history_rows(const Event& event, const reduce::StudyHistory& history, storage::Commit& commit) {
  add_timeline_row(event, history.timeline, commit);
  for (const reduce::Trial& trial : history.trials) {
    // Of the changes that follow one another, only the last is written.
    if (!commit.trials.empty() && commit.trials.back().study == event.stream &&
        commit.trials.back().number == trial.number)
      commit.trials.pop_back();
    commit.trials.push_back({event.stream, trial.number, trial.name, event.position, dump(reduce::trial_view(trial))});
  }
}

storage::StudyRow study_row(const reduce::Study& study, bool live) {
  const Json view = reduce::study_view(study);
  return {.stream = study.uid,
          .first_position = study.first_position,
          .created_at = study.created_at,
          .kind = kind_of(study.object),
          .ns = study.ns(),
          .name = study.name(),
          .phase = text(view["phase"]),
          .labels = string_map(view["labels"]),
          .deleted = study.deleted_at != 0,
          .live = live,
          .view = dump(view),
          .changed_at = study.time};
}

void add_history_rows(const Event& event, const reduce::History& history, storage::Commit& commit) {
  add_timeline_row(event, history.timeline, commit);
  std::map<std::pair<std::string, std::string>, Json> curves;
  for (const auto& point : history.points) {
    const Sample& sample = point.sample;
    const auto add = [&](const std::string& name, const std::string& value) {
      curves[{name, point.source}].push_back(Json::array({sample.time, point.attempt, sample.step, value}));
    };
    for (const auto& [name, value] : sample.metrics) add(name, value);
    if (sample.percentage && !sample.metrics.contains("progressPercentage"))
      add("progressPercentage", std::to_string(*sample.percentage));
  }
  for (const auto& [curve, points] : curves)
    commit.curves.push_back({event.stream, curve.first, curve.second, event.position, dump(points)});
}

storage::JobRow job_row(const reduce::Job& job, bool live) { return job_row(job, reduce::job_view(job), live); }

storage::JobRow job_row(const reduce::Job& job, const Json& view, bool live) {
  storage::JobRow row{.stream = job.uid,
                      .first_position = job.first_position,
                      .created_at = job.created_at,
                      .kind = kind_of(job.object),
                      .ns = job.ns(),
                      .name = job.name(),
                      .phase = text(view["phase"]),
                      .runtime = text(view["runtime"]),
                      .labels = string_map(view["labels"]),
                      .deleted = job.deleted_at != 0,
                      .live = live,
                      .view = dump(view),
                      .changed_at = job.time};
  std::set<std::string> nodes;
  for (const Json& attempt : view["attempts"]) {
    for (const Json& node : attempt["nodes"]) nodes.insert(text(node));
    const Json& failure = attempt["failure"];
    if (text(field(failure, "node")).empty()) continue;
    row.failures.push_back({job.uid, integer(attempt["number"]), row.ns, row.name, row.created_at,
                            text(failure["node"]), text(failure["class"]), text(failure["reason"]),
                            time_of(failure["at"])});
  }
  row.nodes.assign(nodes.begin(), nodes.end());
  return row;
}

LoadedJob load_job(const storage::Store& store, const std::string& stream, Moment moment) {
  LoadedJob loaded;
  loaded.folded = load(store, stream, moment, loaded.job, belongs_to_job, reduce::restore);
  return loaded;
}

std::vector<std::string> pod_uids_of(const storage::Store& store, const std::string& stream) {
  std::set<std::string> uids;
  storage::scan(store, stream, 0, [&](const Event& event) {
    if (kind_of(event.body).ends_with(names::kPod)) uids.insert(text(field(event.body, "uid")));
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
