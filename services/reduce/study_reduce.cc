#include "services/reduce/study_reduce.h"

#include <fmt/core.h>

#include "services/json/utf8.h"
#include "services/model/error.h"
#include "services/model/strings.h"
#include "services/reduce/folds.h"
#include "services/reduce/study_decide.h"
#include "services/reduce/study_status.h"

namespace trainledger::reduce {
namespace {

class StudyFold {
 public:
  StudyFold(Study& study, const Event& event, StudyHistory& history)
      : study_(study), event_(event), history_(history) {}

  void operator()(const StudyObserved& update) { fold_study(state_as<StudyObject>(update.state), /*deleted=*/false); }
  void operator()(const StudyDeleted& update) { fold_study(state_as<StudyObject>(update.state), /*deleted=*/true); }
  void operator()(const StudyExhausted& exhausted) { study_.exhausted_after = exhausted.finished; }
  void operator()(const StudyTimerFired& /*timer*/) {}   // It only moves the study's time on.
  void operator()(const TrialImported& /*imported*/) {}  // Its curves are read from the log.
  void operator()(const TrialChanged& changed) { apply(changed); }
  void operator()(const TrialFinished& finished) { apply(finished); }
  void operator()(const Unreadable& body) { throw Error(Code::kBadRequest, body.why); }

  void operator()(const StudyPinned& pin) {
    if (study_.total > 0 && pin.managed != study_.managed)
      tell(pin.managed ? "TakenOver" : "HandedBack",
           pin.managed ? "trainledger manages the study" : "trainledger only observes the study");
    study_.managed = pin.managed;
    if (pin.warm_start) study_.warm_start = *pin.warm_start;
  }

  void operator()(const StudyFinished& outcome) {
    study_.outcome = outcome;
    tell(outcome.succeeded ? "Succeeded" : "Failed", outcome.note.reason + ": " + outcome.note.message,
         !outcome.succeeded);
  }

  void operator()(const StudyResumed& /*resumed*/) {
    study_.outcome.reset();
    study_.resumed_at = event_.time;
    tell("Resumed", "the study goes on with a larger budget");
  }

  void operator()(const StudyEffectFailed& failed) {
    const Note note = refusal_note(failed.effect, failed.message, event_.time);
    tell("Refused", note.message, true);
    if (failed.permanent) study_.fatal_refusal = note;
    if (failed.effect.starts_with("advise ")) study_.refusal = note;
    change(failed.effect.substr(failed.effect.find('/') + 1), [&](Trial& trial) { trial.refusal = note; });
  }

  void operator()(const TrialDrawn& drawn) {
    study_.refusal = {};
    study_.exhausted_after.reset();
    add(drawn);
  }

  void operator()(const TrialJudged& verdict) {
    change(verdict.name, [&](Trial& trial) {
      trial.judged = verdict.marks;
      if (verdict.prune && trial.stop.reason.empty()) trial.stop = {reasons::kPruned, *verdict.prune, event_.time};
    });
  }

  void operator()(const TrialLost& lost) {
    tell("TrialLost", fmt::format("trial {} is run again: {}", lost.values.name, lost.values.note.message), true);
    apply(lost);
  }

  void operator()(const TrialObserved& update) {
    const std::string& name = update.name;
    const auto& object = state_as<TrialObject>(update.state);
    const Trial told = trial_in(study_, object);
    const bool deleted = update.deleted;
    if (!study_.trials.contains(name))
      add({.name = name,
           .parameters = told.parameters,
           .origin = TrialOrigin::kObserved,
           .created_at = told.created_at});
    change(name, [&](Trial& trial) {
      trial.object = deleted ? "" : update.uid;
      trial.object_state = deleted || object.status->conditions.empty() ? TrialState::kUnset : told.state;
      trial.object_deleted = deleted;
      if (!trial.job.empty()) trial.refusal = {};
      // While we are its controller, a Trial only repeats what we wrote; but one that we never ran brings its result.
      if (trial.finished() || (study_.managed && (trial.origin != TrialOrigin::kObserved || !told.finished()))) return;
      trial.started_at = earliest(trial.started_at, told.started_at);
      trial.state = told.state;
      trial.note = told.note;
      trial.metrics = told.metrics;
      trial.objective = told.objective;
      trial.finished_at = told.finished_at;
      if (deleted && !trial.finished()) {
        trial.state = TrialState::kKilled;
        trial.note = {reasons::kDeleted, "the Trial was deleted before it finished", event_.time};
      }
    });
  }

  void tell(std::string reason, std::string message, bool warning = false) {
    history_.timeline.push_back({event_.time, warning, std::move(reason), std::move(message)});
  }

 private:
  void fold_study(const StudyObject& object, bool deleted) {
    const std::string by = event_.actor.empty() ? "" : " by " + event_.actor;
    const StudyObject before = replace_object(study_.object, object);
    if (before.is_null()) {
      study_.created_at = study_.object.created_at() != 0 ? study_.object.created_at() : event_.time;
      study_.submitter = event_.actor;
      tell("Created", "the study was created" + by);
    }
    if (!object.spec.is_null() || before.head != object.head) read_spec(study_);
    if (before.status != object.status) study_.status_written_at = event_.time;
    if (!deleted || study_.deleted_at != 0) return;
    study_.deleted_at = event_.time;
    tell("Deleted", "the study was deleted" + by);
  }

  void add(Trial trial) {
    trial.number = ++study_.total;
    trial.state = TrialState::kPending;
    if (trial.created_at == 0) trial.created_at = event_.time;
    study_.started_at = earliest(study_.started_at, trial.created_at);
    history_.trials.push_back(trial);
    study_.trials[trial.name] = std::move(trial);
  }

  void apply(const TrialChange& changed) {
    change(changed.values.name, [&](Trial& trial) { changed.apply_to(trial); });
  }

  void change(const std::string& name, const std::function<void(Trial&)>& edit) {
    const auto found = study_.trials.find(name);
    if (found == study_.trials.end()) return;
    Trial& trial = found->second;
    const bool was_finished = trial.finished();
    edit(trial);
    if (trial.finished() && !was_finished) count_finished(trial);
    history_.trials.push_back(trial);
  }

  void count_finished(Trial& trial) {
    if (trial.finished_at == 0) trial.finished_at = event_.time;
    // Katib calls a trial a success whatever its last value.
    const auto objective = trial.metrics.find(study_.spec.measure.objective);
    trial.diverged = objective != trial.metrics.end() && !non_finite_word(objective->second.latest).empty();
    ++study_.finished_counts[trial.state];
    study_.diverged += trial.diverged && trial.state == TrialState::kNoMetrics ? 1 : 0;
    study_.stopped += trial.was_stopped() ? 1 : 0;
    auto& names = study_.finished_names[trial.state];
    names.push_back(trial.name);
    if (names.size() > kNamesPerState) names.erase(names.begin());
    if (trial.state == TrialState::kFailed || trial.state == TrialState::kNoMetrics) {
      study_.last_failure = {name_of(trial.state), fmt::format("trial {}: {}", trial.name, trial.note.message),
                             event_.time};
      tell("TrialFailed", study_.last_failure.message, true);
    }
    consider_for_best(trial);
  }

  void consider_for_best(const Trial& trial) {
    // Of two that are equal, the older.
    const auto rank = [&](const Trial& one) {
      return std::tuple(!one.ran_to_its_end(), study_.spec.measure.maximize ? -*one.objective : *one.objective,
                        one.number);
    };
    if (!trial.objective || (study_.best && rank(*study_.best) < rank(trial))) return;
    study_.best = trial;
    study_.best->template_text.clear();
    tell("NewBest", fmt::format("trial {} has {} = {}", trial.name, study_.spec.measure.objective, *trial.objective));
  }

  Study& study_;
  const Event& event_;
  StudyHistory& history_;
};

std::optional<ObjectUpdate> update_of_trial(const Study& study, const Observation& seen) {
  const auto known =
      seen.name.empty() ? std::ranges::find(study.trials, seen.uid, [](const auto& item) { return item.second.object; })
                        : study.trials.find(seen.name);
  const bool is_known = known != study.trials.end();
  const auto& object = state_as<TrialObject>(seen.state);
  if (!study.is_experiment() || (!is_known && (object.is_null() || study.deleted_at != 0))) return std::nullopt;
  const Trial told = trial_in(study, object);
  const bool has_status = !object.status->conditions.empty();
  if (is_known && !seen.deleted && known->second.object == seen.uid &&
      known->second.object_state == (has_status ? told.state : TrialState::kUnset))
    return std::nullopt;
  ObjectUpdate update = update_of(seen, seen.state);
  if (is_known) update.name = known->first;
  update.deleted = seen.deleted;
  update.last = seen.deleted || told.finished();
  return update;
}

}  // namespace

StudyHistory reduce(Study& study, const Event& event) {
  if (study.uid.empty()) {
    study.uid = event.stream;
    study.first_position = event.position;
  }
  study.position = event.position;
  study.time = event.time;
  StudyHistory history;
  StudyFold fold(study, event, history);
  try {
    std::visit(fold, std::get<StudyEvent>(event.body));
  } catch (const std::exception& error) {
    study.parked = fmt::format("event {} could not be read: {}", event.position, shorten(error.what(), 200));
    fold.tell("Parked", study.parked, true);
  }
  std::erase_if(study.trials, [&](const auto& item) { return is_settled(study, item.second); });
  return history;
}

std::optional<ObjectUpdate> update_from(const Study& study, const Observation& seen) {
  if (seen.kind == names::kTrial) return update_of_trial(study, seen);
  ObjectState object = seen.state;
  if (!is_study_kind(seen.kind) || study.deleted_at != 0 || !trim_known_spec(object, study.object, seen.deleted))
    return std::nullopt;
  return update_of(seen, std::move(object));
}

}  // namespace trainledger::reduce
