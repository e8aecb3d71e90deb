#include "services/reduce/study_status.h"

#include <fmt/core.h>

#include "services/model/strings.h"
#include "services/reduce/condition_message.h"
#include "services/render/trial.h"

namespace trainledger::reduce {
namespace {

constexpr const char* kUnavailable = "unavailable";

struct Counter {
  TrialState state;
  const char* count;
  const char* list;
};

constexpr std::array kCounters = {
    Counter{TrialState::kPending, "trialsPending", "pendingTrialList"},
    Counter{TrialState::kRunning, "trialsRunning", "runningTrialList"},
    Counter{TrialState::kSucceeded, "trialsSucceeded", "succeededTrialList"},
    Counter{TrialState::kFailed, "trialsFailed", "failedTrialList"},
    Counter{TrialState::kKilled, "trialsKilled", "killedTrialList"},
    Counter{TrialState::kPruned, "trialsEarlyStopped", "earlyStoppedTrialList"},
    Counter{TrialState::kNoMetrics, "trialMetricsUnavailable", "metricsUnavailableTrialList"}};

std::string in_seconds(Millis time) { return format_time(whole_seconds(time)); }

class Conditions {
 public:
  explicit Conditions(bool katib) : katib_(katib) {}

  void add(std::string_view type, bool status, std::string_view reason, std::string_view message, Millis since) {
    list_.push_back(make_condition(type, status, reason, condition_message(message), whole_seconds(since)));
    if (katib_) list_.back()["lastUpdateTime"] = in_seconds(since);
  }
  Json take() { return std::move(list_); }

 private:
  bool katib_;
  Json list_;
};

Json katib_observation(const Study& study, const Trial& trial) {
  std::vector<std::string> names = study.spec.measure.metrics;
  names.insert(names.begin(), study.spec.measure.objective);
  Json metrics = Json::array();
  for (const auto& name : names) {
    const auto found = trial.metrics.find(name);
    const Range range = found == trial.metrics.end() ? Range{} : found->second;
    metrics.push_back({{"name", name},
                       {"min", text_or(range.min, kUnavailable)},
                       {"max", text_or(range.max, kUnavailable)},
                       {"latest", text_or(range.latest, kUnavailable)}});
  }
  return {{"metrics", std::move(metrics)}};
}

Json names_in_state(const Study& study, TrialState state) {
  if (const auto found = study.finished_names.find(state); found != study.finished_names.end()) return found->second;
  std::map<int64_t, std::string> by_number;
  for (const auto& [name, trial] : study.trials) {
    if (trial.state == state) by_number[trial.number] = name;
    if (by_number.size() > kNamesPerState) by_number.erase(by_number.begin());
  }
  Json names = Json::array();
  for (const auto& [number, name] : by_number) names.push_back(name);
  return names;
}

// Clients take the last condition for the study's state.
Json conditions_of(const Study& study) {
  const bool katib = study.is_experiment();
  Conditions conditions(katib);
  const bool never_began = study.outcome && !study.outcome->succeeded && !study.fatal_refusal.reason.empty() && !katib;
  conditions.add("Created", !never_began,
                 katib         ? "ExperimentCreated"
                 : never_began ? "TrainJobsCreationFailed"
                               : "AlgorithmServiceCreated",
                 never_began ? study.fatal_refusal.message : kind_of(study.object) + " is created", study.created_at);
  if (katib && study.total > 0) {
    conditions.add("Running", !study.outcome, "ExperimentRunning", "Experiment is running",
                   study.outcome ? study.outcome->note.since : std::max(study.started_at, study.resumed_at));
  }
  if (study.outcome) {
    const Note& note = study.outcome->note;
    conditions.add(!study.outcome->succeeded ? "Failed"
                   : katib                   ? "Succeeded"
                                             : "Complete",
                   true, note.reason, note.message, note.since);
  } else if (const auto blocker = blocker_of(study)) {
    conditions.add(names::kStuckCondition, true, blocker->reason, blocker->message, blocker->since);
  }
  return conditions.take();
}

}  // namespace

Json desired_status(const Study& study) {
  Json status = {{"conditions", conditions_of(study)}};
  const Json parameters = study.best ? render::assignment_list(study.spec, study.best->parameters) : Json();
  if (!study.is_experiment()) {
    if (study.best) status["result"] = {{"trainJobName", study.best->name}, {"parameters", parameters}};
    return status;
  }
  status["startTime"] = in_seconds(study.created_at);
  if (study.outcome) status["completionTime"] = in_seconds(study.outcome->note.since);
  if (study.total > 0) status["trials"] = study.total;
  for (const Counter& counter : kCounters) {
    const int64_t count = study.count(counter.state);
    if (count == 0) continue;
    status[counter.count] = count;
    status[counter.list] = names_in_state(study, counter.state);
  }
  if (study.best) {
    status["currentOptimalTrial"] = {{"bestTrialName", study.best->name},
                                     {"parameterAssignments", parameters},
                                     {"observation", katib_observation(study, *study.best)}};
  }
  return status;
}

Json trial_status(const Study& study, const Trial& trial) {
  Conditions conditions(/*katib=*/true);
  conditions.add("Created", true, "TrialCreated", "Trial is created", trial.created_at);
  if (trial.state != TrialState::kPending)
    conditions.add("Running", !trial.finished(), "TrialRunning", "Trial is running",
                   std::max({trial.created_at, trial.started_at, trial.finished_at}));
  Json status = {{"startTime", in_seconds(trial.created_at)}};
  if (trial.finished()) {
    std::string reason =
        trial.state == TrialState::kNoMetrics ? name_of(trial.state) : std::string("Trial") + name_of(trial.state);
    if (trial.state == TrialState::kFailed) reason += ". Job reason: " + trial.note.reason;
    conditions.add(name_of(trial.state), true, reason, trial.note.message, trial.finished_at);
    status["completionTime"] = in_seconds(trial.finished_at);
    if (trial.state != TrialState::kFailed) status["observation"] = katib_observation(study, trial);
  }
  status["conditions"] = conditions.take();
  return status;
}

Json summary_of_status(const Json& status) {
  Json summary = pick(status, {"result", "trials", "currentOptimalTrial"});
  for (const Counter& counter : kCounters) summary.update(pick(status, {counter.count}));
  for (const Json& item : field(status, "conditions"))
    summary["conditions"].push_back(pick(item, {"type", "status", "reason", "message"}));
  return summary;
}

std::optional<Outcome> ending_in(const Json& object) {
  for (const std::string_view type : {"Succeeded", "Complete", "Failed"}) {
    if (const Json& found = condition(object, type); !found.is_null())
      return Outcome{
          type != "Failed",
          {text(field(found, "reason")), text(field(found, "message")), time_of(field(found, "lastTransitionTime"))}};
  }
  return std::nullopt;
}

Trial trial_in(const Study& study, const Json& object) {
  Trial trial{.created_at = created_at(object), .state = TrialState::kPending};
  for (const Json& given : field(object, "spec", "parameterAssignments"))
    trial.parameters[text(field(given, "name"))] = text(field(given, "value"));
  const Json& status = field(object, "status");
  for (const Json& metric : field(status, "observation", "metrics")) {
    const auto value = [&](const char* key) {
      return field(metric, key) == kUnavailable ? "" : shorten(text(field(metric, key)), kMaxMetricTextBytes);
    };
    if (!value("latest").empty() && trial.metrics.size() < kMaxMetrics)
      trial.metrics[text(field(metric, "name"))] = {value("min"), value("max"), value("latest")};
  }
  for (const Counter& counter : kCounters) {
    const Json& found = condition(object, name_of(counter.state));
    // Katib marks a trial as stopped early some time before it has the trial's metrics.
    const bool incomplete = counter.state == TrialState::kPruned && !status.contains("observation");
    if (found.is_null() || incomplete) continue;
    trial.state = counter.state;
    trial.note = {text(field(found, "reason")), shorten(text(field(found, "message")), 2048),
                  time_of(field(found, "lastTransitionTime"))};
  }
  if (trial.state != TrialState::kPending) trial.started_at = time_of(field(status, "startTime"));
  if (!trial.finished()) {
    trial.note = {};
    return trial;
  }
  trial.finished_at = std::max(time_of(field(status, "completionTime")), trial.note.since);
  if (trial.state == TrialState::kSucceeded || trial.state == TrialState::kPruned)
    trial.objective = objective_in(study.spec, trial.metrics);
  return trial;
}

std::optional<Note> blocker_of(const Study& study) {
  if (!study.parked.empty()) return Note{reasons::kParked, study.parked, study.time};
  if (is_terminating(study.object)) {
    return Note{"Terminating", "it is being deleted, and waits for its finalizers to be removed",
                time_of(field(study.object, "metadata", "deletionTimestamp"))};
  }
  const Trial* first = nullptr;
  for (const auto& [name, trial] : study.trials) {
    if (trial.finished()) continue;
    if (!trial.stuck && (trial.refusal.reason.empty() || (!trial.job.empty() && !trial.lost))) return std::nullopt;
    if (first == nullptr || trial.number < first->number) first = &trial;
  }
  if (first == nullptr) return study.refusal.reason.empty() ? std::nullopt : std::optional(study.refusal);
  const Note& note = first->stuck ? first->note : first->refusal;
  return Note{note.reason, fmt::format("trial {}: {}", first->name, note.message), note.since};
}

}  // namespace trainledger::reduce
