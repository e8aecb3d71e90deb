#include <fmt/core.h>

#include "services/reduce/study_decide.h"
#include "services/reduce/study_status.h"

// Whether a study has ended, and how.
namespace trainledger::reduce {
namespace {

bool has_budget_again(const Study& study, const std::optional<Outcome>& ending) {
  // Another controller's OptimizationJob has no count of trials in its status.
  if (!study.is_experiment() && !study.managed) return false;
  const int64_t trials = std::max(study.total, study.object.status->trials);
  return ending && reasons::is_budget_spent(ending->note.reason) && study.spec.errors.empty() &&
         study.spec.max_trials.value_or(INT64_MAX) > trials;
}

std::optional<Outcome> controller_verdict(const Study& study) {
  const StudySpec& spec = study.spec;
  const auto ending = [&](bool succeeded, const char* katib_reason, const char* reason, std::string message) {
    return Outcome{succeeded, {study.is_experiment() ? katib_reason : reason, std::move(message), study.time}};
  };
  if (!spec.errors.empty()) return ending(false, "Invalid", "Invalid", Error(spec.errors).what());
  if (!spec.warm_start.empty() && study.warm_start.empty()) {
    return ending(false, "WarmStartNotFound", "WarmStartNotFound",
                  fmt::format("there is no earlier study \"{}\" in this namespace whose objective is {}",
                              spec.warm_start, spec.measure.objective));
  }
  if (!study.fatal_refusal.reason.empty())
    return ending(false, "FailedCreate", "FailedCreate", study.fatal_refusal.message);
  if (study.best && study.best->ran_to_its_end() && spec.goal &&
      (spec.measure.maximize ? study.best->objective >= spec.goal : study.best->objective <= spec.goal))
    return ending(true, "ExperimentGoalReached", "GoalReached",
                  fmt::format("trial {} reached the goal of {}", study.best->name, *spec.goal));

  const int64_t failed = study.count(TrialState::kFailed) + study.count(TrialState::kNoMetrics) -
                         (spec.forgives_divergence ? study.diverged : 0);
  if (spec.max_failed_trials && failed >= std::max<int64_t>(*spec.max_failed_trials, 1)) {
    return ending(false, "ExperimentFailed",
                  study.last_failure.reason == name_of(TrialState::kFailed) ? "TrialFailed" : "ObjectiveMetricMissing",
                  fmt::format("the budget of failed trials ({}) is spent; {}", failed, study.last_failure.message));
  }
  const int64_t finished = study.finished();
  const bool spent = finished >= spec.max_trials.value_or(INT32_MAX);
  if (!spent && (study.exhausted_after != finished || finished < study.total)) return std::nullopt;
  std::string message = fmt::format(spent ? fmt::runtime("all {} trials have finished")
                                          : fmt::runtime("the search space is exhausted after {} trials"),
                                    finished);
  if (const std::string caveat = caveat_of_best(study); !caveat.empty()) message += "; " + caveat;
  if (!study.best) message += fmt::format(", and none has a usable {}", spec.measure.objective);
  if (!study.best || study.count(TrialState::kFailed) + study.count(TrialState::kNoMetrics) == finished) {
    if (!study.last_failure.message.empty()) message += "; " + study.last_failure.message;
    return ending(false, "ExperimentFailed", study.diverged > 0 ? "ObjectiveMetricInvalid" : "TrialFailed", message);
  }
  return spent ? ending(true, reasons::kMaxTrialsReached, reasons::kOptimizationCompleted, message)
               : ending(true, "ExperimentSuggestionEndReached", "SearchSpaceExhausted", message);
}

}  // namespace

// One that another controller brought to its end is left as it is, unless its budget has been raised since.
bool should_manage(const Study& study, const Settings& settings) {
  if (study.deleted_at != 0) return study.managed;
  const auto ending = ending_in(study.object);
  return settings.covers(study.ns()) && settings.manages(study.object.kind()) &&
         (study.managed || !ending || has_budget_again(study, ending));
}

std::optional<StudyEvent> verdict_for(const Study& study, bool informed) {
  if (!study.parked.empty() || study.object.is_null()) return std::nullopt;
  std::optional<Outcome> outcome = study.managed ? std::nullopt : ending_in(study.object);
  if (study.outcome) {
    // Our own ending may not have reached the object before we stopped being its controller.
    const bool reopened = !study.managed && !outcome && study.status_written_at > study.outcome->note.since + kSecond;
    const bool goes_on =
        study.deleted_at == 0 && (reopened || (study.is_ours() && has_budget_again(study, study.outcome)));
    return goes_on ? std::optional<StudyEvent>(StudyResumed{}) : std::nullopt;
  }
  if (outcome && outcome->note.since == 0) outcome->note.since = study.time;
  if (!outcome && study.deleted_at != 0)
    outcome = Outcome{false, {reasons::kDeleted, "the study was deleted before it finished", study.deleted_at}};
  if (!outcome && informed && study.is_ours()) outcome = controller_verdict(study);
  return outcome ? std::optional<StudyEvent>(StudyFinished{*outcome}) : std::nullopt;
}

}  // namespace trainledger::reduce
