#include "services/reduce/study_view.h"

#include <fmt/core.h>

#include "services/model/mask.h"
#include "services/reduce/study_status.h"
#include "services/reduce/view.h"

namespace trainledger::reduce {
namespace {

Json parameter_view(const Parameter& parameter) {
  if (!parameter.choices.empty())
    return {{"name", parameter.name},
            {"type", parameter.ordered ? "discrete" : "categorical"},
            {"choices", parameter.choices}};
  return {{"name", parameter.name},
          {"type", parameter.integer ? "int" : "double"},
          {"min", parameter.min},
          {"max", parameter.max},
          {"step", parameter.step > 0 ? Json(parameter.step) : Json()},
          {"distribution",
           parameter.normal ? (parameter.log ? "logNormal" : "normal") : (parameter.log ? "logUniform" : "uniform")}};
}

// Null where it is not known which of the metric's values went with the objective.
Json value_at_objective(const Trial& trial, const std::string& name, const render::StudySpec& spec) {
  if (const auto known = trial.at_objective.find(name); known != trial.at_objective.end()) return known->second;
  const Range& range = trial.metrics.at(name);
  const auto objective = trial.metrics.find(spec.measure.objective);
  const bool came_last = !trial.objective || objective == trial.metrics.end() ||
                         finite_number(objective->second.latest) == trial.objective;
  if (came_last || (range.min == range.latest && range.max == range.latest)) return range.latest;
  return name == spec.measure.objective ? Json(spec.strategy == "min" ? range.min : range.max) : Json();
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

}  // namespace

Json trial_view(const Trial& trial, const render::StudySpec& spec) {
  const std::string phase = trial.state == trial_state::kPruned || trial.was_stopped() ? "Pruned"
                            : trial.state == trial_state::kNoMetrics                   ? "Failed"
                                                                                       : trial.state;
  const Note& note = trial.finished() || trial.refusal.reason.empty() ? trial.note : trial.refusal;
  Json metrics = Json::object();
  for (const auto& [name, range] : trial.metrics)
    metrics[name] = {{"min", text_or_null(range.min)},
                     {"max", text_or_null(range.max)},
                     {"latest", range.latest},
                     {"atObjective", value_at_objective(trial, name, spec)}};
  Json marks = Json::array();
  for (const Mark& mark : trial.marks)
    marks.push_back({{"at", mark.at}, {"value", mark.value}, {"best", mark.best}, {"mean", mark.mean}});
  const bool timed = trial.finished() && trial.started_at != 0;
  return {{"number", trial.number},
          {"name", trial.name},
          {"phase", phase},
          {"reason", text_or(note.reason, phase)},
          {"message", mask_text(note.message)},
          {"parameters", trial.parameters},
          {"objective", trial.objective},
          {"diverged", trial.diverged},
          {"metrics", std::move(metrics)},
          {"job", text_or_null(trial.job)},
          {"runs", trial.reruns + 1},
          {"origin", trial.origin},
          {"marks", std::move(marks)},
          {"createdAt", time_json(trial.created_at)},
          {"startedAt", time_json(trial.started_at)},
          {"finishedAt", time_json(trial.finished_at)},
          {"durationSeconds",
           timed ? Json(static_cast<double>(std::max<Millis>(trial.finished_at - trial.started_at, 0)) / kSecond)
                 : Json()}};
}

Json study_view(const Study& study) {
  const render::StudySpec& spec = study.spec;
  const auto blocker = study.outcome ? std::nullopt : blocker_of(study);
  const Note note = blocker.value_or(standing_of(study));
  Json parameters = Json::array();
  for (const Parameter& parameter : spec.space) parameters.push_back(parameter_view(parameter));
  return {{"kind", kind_of(study.object)},
          {"namespace", study.ns()},
          {"name", study.name()},
          {"uid", study.uid},
          {"labels", string_map(field(study.object, "metadata", "labels"))},
          {"submitter", text_or_null(study.submitter)},
          {"managed", study.managed},
          {"phase", study.outcome      ? (study.outcome->succeeded ? "Succeeded" : "Failed")
                    : study.total == 0 ? "Pending"
                                       : "Running"},
          {"reason", note.reason},
          {"message", mask_text(note.message)},
          {"since", time_json(note.since)},
          {"stuck", blocker.has_value()},
          {"deleted", study.deleted_at != 0},
          {"deletedAt", time_json(study.deleted_at)},
          {"createdAt", time_json(study.created_at)},
          {"startedAt", time_json(study.started_at)},
          {"finishedAt", time_json(study.outcome ? study.outcome->note.since : 0)},
          {"objective",
           {{"metric", spec.measure.objective},
            {"direction", spec.measure.maximize ? "maximize" : "minimize"},
            {"strategy", spec.strategy},
            {"goal", spec.goal}}},
          {"sampler", spec.sampler.name},
          {"pruner", text_or_null(spec.pruner.name)},
          {"parameters", std::move(parameters)},
          {"maxTrials", spec.max_trials},
          {"parallelTrials", spec.parallel_trials},
          {"maxFailedTrials", spec.max_failed_trials},
          {"warmStart", text_or_null(study.warm_start)},
          {"counts",
           {{"total", study.total},
            {"pending", study.count(trial_state::kPending)},
            {"running", study.count(trial_state::kRunning)},
            {"succeeded", study.count(trial_state::kSucceeded)},
            {"failed", study.count(trial_state::kFailed) + study.count(trial_state::kNoMetrics)},
            {"pruned", study.count(trial_state::kPruned) + study.stopped},
            {"killed", study.count(trial_state::kKilled) - study.stopped}}},
          {"best", study.best ? trial_view(*study.best, spec) : Json()},
          {"bestCaveat", text_or_null(caveat_of_best(study))},
          {"position", study.position}};
}

}  // namespace trainledger::reduce
