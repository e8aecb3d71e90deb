#include "services/engine/history.h"

#include <set>

#include "services/model/mask.h"
#include "services/reduce/view.h"

namespace trainledger::engine {

void add_history_rows(const Event& event, const reduce::History& history, storage::Commit& commit) {
  Json entries = Json::array();
  for (const auto& item : history.timeline) {
    entries.push_back({{"time", format_time(item.time)},
                       {"type", item.warning ? "Warning" : "Normal"},
                       {"reason", item.reason},
                       {"message", mask_text(item.message)}});
    if (!item.pod.empty()) entries.back()["pod"] = item.pod;
  }
  if (!entries.empty()) commit.timeline.push_back({event.stream, event.position, dump(entries)});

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

storage::JobRow job_row(const reduce::Job& job, bool live) {
  const Json view = reduce::job_view(job);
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
                      .view = dump(view)};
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
  const auto snapshot = store.snapshot(stream);
  if (snapshot && snapshot->reducer_version == reduce::kReducerVersion && snapshot->position <= moment.position) {
    loaded.job = reduce::restore(snapshot->state);
    if (loaded.job.time > moment.time) loaded.job = {};
  }
  storage::scan(store, stream, loaded.job.position, [&](const Event& event) {
    if (event.position > moment.position || event.time > moment.time || !belongs_to_job(event.type)) return false;
    reduce::reduce(loaded.job, event);
    ++loaded.folded;
    return true;
  });
  return loaded;
}

}  // namespace trainledger::engine
