#include "services/reduce/study_summary.h"

#include <fmt/core.h>
#include "services/model/mask.h"
#include "services/reduce/study_status.h"

namespace trainledger::reduce {
namespace {

ParameterSummary parameter_summary(const Parameter& parameter) {
  if (!parameter.choices.empty())
    return {parameter.name, parameter.ordered ? "discrete" : "categorical", parameter.choices};
  ParameterSummary range{.name = parameter.name,
                         .type = parameter.integer ? "int" : "double",
                         .min = parameter.min,
                         .max = parameter.max,
                         .distribution = parameter.normal ? (parameter.log ? "logNormal" : "normal")
                                                          : (parameter.log ? "logUniform" : "uniform")};
  range.step.emplace(parameter.step > 0 ? std::optional(parameter.step) : std::nullopt);
  return range;
}

std::string value_at_objective(const Trial& trial, const std::string& name, const StudySpec& spec) {
  if (const auto known = trial.at_objective.find(name); known != trial.at_objective.end()) return known->second;
  const Range& range = trial.metrics.at(name);
  const auto objective = trial.metrics.find(spec.measure.objective);
  const bool came_last = !trial.objective || objective == trial.metrics.end() ||
                         finite_number(objective->second.latest) == trial.objective;
  if (came_last || (range.min == range.latest && range.max == range.latest)) return range.latest;
  return name == spec.measure.objective ? (spec.strategy == "min" ? range.min : range.max) : "";
}

Note standing_of(const Study& study) {
  if (study.outcome) return study.outcome->note;
  if (study.total == 0) {
    return study.managed ? Note{"Starting", "its first trial is being drawn", study.created_at}
                         : Note{"WaitingForController", "it has no trial yet, and trainledger only observes it",
                                study.created_at};
  }
  const std::string budget = study.spec.max_trials ? fmt::format(" of {}", *study.spec.max_trials) : "";
  return {"Running", fmt::format("{}{} trials have finished", study.finished(), budget),
          std::max(study.started_at, study.resumed_at)};
}

Phase phase_of(const Study& study) {
  if (study.outcome) return study.outcome->succeeded ? Phase::kSucceeded : Phase::kFailed;
  return study.total == 0 ? Phase::kPending : Phase::kRunning;
}

TrialPhase phase_of(const Trial& trial) {
  switch (trial.state) {
    case TrialState::kRunning:
      return TrialPhase::kRunning;
    case TrialState::kSucceeded:
      return TrialPhase::kSucceeded;
    case TrialState::kFailed:
    case TrialState::kNoMetrics:
      return TrialPhase::kFailed;
    case TrialState::kPruned:
      return TrialPhase::kPruned;
    case TrialState::kKilled:
      return trial.was_stopped() ? TrialPhase::kPruned : TrialPhase::kKilled;
    case TrialState::kUnset:
    case TrialState::kPending:
      break;
  }
  return TrialPhase::kPending;
}

}  // namespace

TrialSummary summary_of(const Trial& trial, const StudySpec& spec) {
  const TrialPhase phase = phase_of(trial);
  const Note& note = trial.finished() || trial.refusal.reason.empty() ? trial.note : trial.refusal;
  TrialSummary summary{.number = trial.number,
                       .name = trial.name,
                       .phase = phase,
                       .reason = note.reason.empty() ? name_of(phase) : note.reason,
                       .message = mask_text(note.message),
                       .parameters = trial.parameters,
                       .parent = trial.parent,
                       .objective = trial.objective,
                       .diverged = trial.diverged,
                       .job = trial.job,
                       .runs = trial.reruns + 1,
                       .origin = trial.origin,
                       .created_at = trial.created_at,
                       .started_at = trial.started_at,
                       .finished_at = trial.finished_at};
  for (const auto& [name, range] : trial.metrics)
    summary.metrics[name] = {range.min, range.max, range.latest, value_at_objective(trial, name, spec)};
  for (const Mark& mark : trial.marks) summary.marks.push_back({mark.at, mark.value, mark.best, mark.mean});
  if (trial.finished() && trial.started_at != 0)
    summary.duration_seconds = static_cast<double>(std::max<Millis>(trial.finished_at - trial.started_at, 0)) / kSecond;
  return summary;
}

StudySummary summary_of(const Study& study) {
  const StudySpec& spec = study.spec;
  const auto blocker = study.outcome ? std::nullopt : blocker_of(study);
  const Note note = blocker.value_or(standing_of(study));
  StudySummary summary{
      .kind = study.object.kind(),
      .ns = study.ns(),
      .name = study.name(),
      .uid = study.uid,
      .labels = study.object.labels(),
      .submitter = study.submitter,
      .managed = study.managed,
      .phase = phase_of(study),
      .reason = note.reason,
      .message = mask_text(note.message),
      .since = note.since,
      .stuck = blocker.has_value(),
      .deleted = study.deleted_at != 0,
      .deleted_at = study.deleted_at,
      .created_at = study.created_at,
      .started_at = study.started_at,
      .finished_at = study.outcome ? study.outcome->note.since : 0,
      .objective = {spec.measure.objective, spec.measure.maximize ? "maximize" : "minimize", spec.strategy, spec.goal},
      .sampler = spec.sampler.name,
      .pruner = spec.pruner.name,
      .max_trials = spec.max_trials,
      .parallel_trials = spec.parallel_trials,
      .max_failed_trials = spec.max_failed_trials,
      .warm_start = study.warm_start,
      .counts = {.total = study.total,
                 .pending = study.count(TrialState::kPending),
                 .running = study.count(TrialState::kRunning),
                 .succeeded = study.count(TrialState::kSucceeded),
                 .failed = study.count(TrialState::kFailed) + study.count(TrialState::kNoMetrics),
                 .pruned = study.count(TrialState::kPruned) + study.stopped,
                 .killed = study.count(TrialState::kKilled) - study.stopped},
      .best_caveat = caveat_of_best(study),
      .position = study.position};
  for (const Parameter& parameter : spec.space) {
    summary.parameters.push_back(parameter_summary(parameter));
    if (!parameter.parent.empty()) summary.parameters.back().active_when[parameter.parent] = parameter.parent_choices;
  }
  for (const Objective& other : spec.other_objectives)
    summary.other_objectives.push_back({other.metric, other.maximize ? "maximize" : "minimize", "atObjective"});
  if (study.best) summary.best = summary_of(*study.best, spec);
  return summary;
}

}  // namespace trainledger::reduce
