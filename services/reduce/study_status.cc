#include "services/reduce/study_status.h"

#include <fmt/core.h>

#include "services/model/strings.h"
#include "services/reduce/conditions.h"

namespace trainledger::reduce {
namespace {

constexpr const char* kUnavailable = "unavailable";

struct Counter {
  TrialState state;
  TrialGroup StudyStatus::* group;
};

constexpr std::array kCounters = {
    Counter{TrialState::kPending, &StudyStatus::pending},     Counter{TrialState::kRunning, &StudyStatus::running},
    Counter{TrialState::kSucceeded, &StudyStatus::succeeded}, Counter{TrialState::kFailed, &StudyStatus::failed},
    Counter{TrialState::kKilled, &StudyStatus::killed},       Counter{TrialState::kPruned, &StudyStatus::pruned},
    Counter{TrialState::kNoMetrics, &StudyStatus::no_metrics}};

ObservedMetrics katib_observation(const Study& study, const Trial& trial) {
  std::vector<std::string> names = study.spec.measure.metrics;
  names.insert(names.begin(), study.spec.measure.objective);
  ObservedMetrics observed;
  for (const auto& name : names) {
    const auto found = trial.metrics.find(name);
    const Range range = found == trial.metrics.end() ? Range{} : found->second;
    observed.metrics.push_back({name, or_else(range.min, kUnavailable), or_else(range.max, kUnavailable),
                                or_else(range.latest, kUnavailable)});
  }
  return observed;
}

std::vector<std::string> names_in_state(const Study& study, TrialState state) {
  if (const auto found = study.finished_names.find(state); found != study.finished_names.end()) return found->second;
  std::map<int64_t, std::string> by_number;
  for (const auto& [name, trial] : study.trials) {
    if (trial.state == state) by_number[trial.number] = name;
    if (by_number.size() > kNamesPerState) by_number.erase(by_number.begin());
  }
  std::vector<std::string> names;
  names.reserve(by_number.size());
  for (const auto& [number, name] : by_number) names.push_back(name);
  return names;
}

// Clients take the last condition for the study's state.
Conditions conditions_of(const Study& study) {
  const bool katib = study.is_experiment();
  Conditions conditions;
  const auto add = [&](const char* type, bool status, const Note& note) {
    conditions.push_back(katib ? dated_condition_of(type, status, note) : condition_of(type, status, note));
  };
  if (study.outcome && !study.outcome->succeeded && !study.fatal_refusal.reason.empty() && !katib) {
    add("Created", false, {"TrainJobsCreationFailed", study.fatal_refusal.message, study.created_at});
  } else {
    add("Created", true,
        {katib ? "ExperimentCreated" : "AlgorithmServiceCreated", study.object.kind() + " is created",
         study.created_at});
  }
  if (katib && study.total > 0) {
    add("Running", !study.outcome,
        {"ExperimentRunning", "Experiment is running",
         study.outcome ? study.outcome->note.since : std::max(study.started_at, study.resumed_at)});
  }
  if (study.outcome) {
    add(!study.outcome->succeeded ? "Failed" : katib ? "Succeeded" : "Complete", true, study.outcome->note);
  } else if (const auto blocker = blocker_of(study)) {
    add(names::kStuckCondition, true, *blocker);
  }
  return conditions;
}

}  // namespace

StudyStatus desired_status(const Study& study) {
  StudyStatus status{.conditions = conditions_of(study)};
  if (!study.is_experiment()) {
    if (study.best) status.result = {study.best->name, assignment_list(study.spec, study.best->parameters)};
    return status;
  }
  status.started_at = whole_seconds(study.created_at);
  if (study.outcome) status.completed_at = whole_seconds(study.outcome->note.since);
  status.trials = study.total;
  for (const auto& [state, group] : kCounters) status.*group = {study.count(state), names_in_state(study, state)};
  if (study.best) {
    status.optimal_trial = {study.best->name, assignment_list(study.spec, study.best->parameters),
                            katib_observation(study, *study.best)};
  }
  return status;
}

TrialStatus trial_status(const Study& study, const Trial& trial) {
  TrialStatus status{.started_at = whole_seconds(trial.created_at)};
  const auto add = [&](const char* type, bool holds, const Note& note) {
    status.conditions.push_back(dated_condition_of(type, holds, note));
  };
  add("Created", true, {"TrialCreated", "Trial is created", trial.created_at});
  if (trial.state != TrialState::kPending)
    add("Running", !trial.finished(),
        {"TrialRunning", "Trial is running", std::max({trial.created_at, trial.started_at, trial.finished_at})});
  if (!trial.finished()) return status;
  std::string reason =
      trial.state == TrialState::kNoMetrics ? name_of(trial.state) : std::string("Trial") + name_of(trial.state);
  if (trial.state == TrialState::kFailed) reason += ". Job reason: " + trial.note.reason;
  add(name_of(trial.state), true, {reason, trial.note.message, trial.finished_at});
  status.completed_at = whole_seconds(trial.finished_at);
  if (trial.state != TrialState::kFailed) status.observation = katib_observation(study, trial);
  return status;
}

bool agree(const StudyStatus& ours, const StudyStatus& theirs) {
  const auto counts_alike = [&](const Counter& one) { return (ours.*one.group).count == (theirs.*one.group).count; };
  return agree(ours.conditions, theirs.conditions) && ours.result == theirs.result && ours.trials == theirs.trials &&
         ours.optimal_trial == theirs.optimal_trial && std::ranges::all_of(kCounters, counts_alike);
}

std::optional<Outcome> ending_in(const StudyObject& object) {
  for (const std::string_view type : {"Succeeded", "Complete", "Failed"}) {
    if (const Condition* found = object.condition(type)) return Outcome{type != "Failed", note_of(*found)};
  }
  return std::nullopt;
}

Trial trial_in(const Study& study, const TrialObject& object) {
  Trial trial{.created_at = object.created_at(), .state = TrialState::kPending};
  for (const auto& [name, value] : object.spec->parameters) trial.parameters[name] = value;
  const TrialStatus& status = *object.status;
  const auto value = [](const std::string& given) {
    return given == kUnavailable ? "" : shorten(given, kMaxMetricTextBytes);
  };
  for (const ObservedMetrics observed = status.observation.value_or(ObservedMetrics{});
       const auto& [name, min, max, latest] : observed.metrics) {
    if (!value(latest).empty() && trial.metrics.size() < kMaxMetrics)
      trial.metrics[name] = {value(min), value(max), value(latest)};
  }
  for (const Counter& counter : kCounters) {
    const Condition* found = object.condition(name_of(counter.state));
    // Katib marks a trial as stopped early some time before it has the trial's metrics.
    if (found == nullptr || (counter.state == TrialState::kPruned && !status.observation)) continue;
    trial.state = counter.state;
    trial.note = {found->reason, shorten(found->message, 2048), found->since};
  }
  if (trial.state != TrialState::kPending) trial.started_at = status.started_at.value_or(0);
  if (!trial.finished()) {
    trial.note = {};
    return trial;
  }
  trial.finished_at = std::max(status.completed_at.value_or(0), trial.note.since);
  if (trial.state == TrialState::kSucceeded || trial.state == TrialState::kPruned)
    trial.objective = objective_in(study.spec, trial.metrics);
  return trial;
}

std::optional<Note> blocker_of(const Study& study) {
  if (!study.parked.empty()) return Note{reasons::kParked, study.parked, study.time};
  if (study.object.is_terminating()) {
    return Note{"Terminating", "it is being deleted, and waits for its finalizers to be removed",
                *study.object.head->metadata.deleting_at};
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
