#include <set>

#include "services/engine/history.h"
#include "services/model/mask.h"
#include "services/reduce/study_view.h"
#include "services/reduce/view.h"

// From events and states to the rows of the tables.
namespace trainledger::engine {
namespace {

void add_timeline_row(const Event& event, const std::vector<reduce::TimelineEntry>& timeline, storage::Commit& commit) {
  if (timeline.empty()) return;
  Json entries = Json::array();
  for (const auto& item : timeline) {
    entries.push_back({{"time", format_time(item.time)},
                       {"type", item.warning ? "Warning" : "Normal"},
                       {"reason", item.reason},
                       {"message", mask_text(item.message)}});
    if (!item.pod.empty()) entries.back()["pod"] = item.pod;
  }
  commit.timeline.push_back({event.stream, event.position, dump(entries)});
}

}  // namespace

void add_history_rows(const Event& event, const reduce::Study& study, const reduce::StudyHistory& history,
                      storage::Commit& commit) {
  add_timeline_row(event, history.timeline, commit);
  for (const reduce::Trial& trial : history.trials) {
    // Of the changes that follow one another, only the last is written.
    if (!commit.trials.empty() && commit.trials.back().study == event.stream &&
        commit.trials.back().number == trial.number)
      commit.trials.pop_back();
    commit.trials.push_back(
        {event.stream, trial.number, trial.name, event.position, dump(reduce::trial_view(trial, study.spec))});
  }
}

storage::StudyRow study_row(const reduce::Study& study, const Json& view, bool live) {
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

storage::JobRow job_row(const reduce::Job& job, const Json& view, bool live, const std::vector<Json>& archived) {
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
                      .changed_at = job.time,
                      .failures_from = job.archived_count - std::ssize(archived) + 1};
  std::set<std::string> nodes;
  const auto add = [&](const Json& attempt) {
    for (const Json& node : attempt["nodes"]) nodes.insert(text(node));
    const Json& failure = attempt["failure"];
    if (text(field(failure, "node")).empty()) return;
    row.failures.push_back({job.uid, integer(attempt["number"]), row.ns, row.name, row.created_at,
                            text(failure["node"]), text(failure["class"]), text(failure["reason"]),
                            time_of(failure["at"])});
  };
  std::ranges::for_each(archived, add);
  for (const Json& attempt : view["attempts"]) {
    if (attempt["number"] > job.archived_count) add(attempt);
  }
  row.nodes.assign(nodes.begin(), nodes.end());
  return row;
}

}  // namespace trainledger::engine
