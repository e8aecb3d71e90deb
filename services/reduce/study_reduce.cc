#include "services/reduce/study_reduce.h"

#include <fmt/core.h>

#include "services/model/strings.h"
#include "services/reduce/folds.h"
#include "services/reduce/study_decide.h"
#include "services/reduce/study_status.h"

namespace trainledger::reduce {
namespace {

class StudyFold {
 public:
  StudyFold(Study& study, const Event& event, StudyHistory& history)
      : study_(study), event_(event), body_(event.body), history_(history) {}

  void run() {
    switch (event_.type) {
      case EventType::kStudyObserved:
      case EventType::kStudyDeleted:
        return fold_study(event_.type == EventType::kStudyDeleted);
      case EventType::kStudyPinned:
        return fold_pin();
      case EventType::kStudyFinished: {
        const Outcome& outcome = study_.outcome.emplace(body_.get<Outcome>());
        return tell(outcome.succeeded ? "Succeeded" : "Failed", outcome.note.reason + ": " + outcome.note.message,
                    !outcome.succeeded);
      }
      case EventType::kStudyResumed:
        study_.outcome.reset();
        study_.resumed_at = event_.time;
        return tell("Resumed", "the study goes on with a larger budget");
      case EventType::kStudyExhausted:
        study_.exhausted_after = integer(field(body_, "finished"));
        return;
      case EventType::kStudyEffectFailed:
        return fold_refusal();
      case EventType::kTrialDrawn:
        return fold_draw();
      case EventType::kTrialObserved:
        return fold_trial_object();
      case EventType::kTrialJudged:
        return change(text(field(body_, "name")), [&](Trial& trial) {
          trial.judged = integer(field(body_, "marks"));
          if (body_.contains("prune") && trial.stop.reason.empty())
            trial.stop = {"Pruned", text(body_["prune"]), event_.time};
        });
      case EventType::kTrialLost:
        tell(
            "TrialLost",
            fmt::format("trial {} is run again: {}", text(field(body_, "name")), text(field(body_, "note", "message"))),
            true);
        [[fallthrough]];
      case EventType::kTrialChanged:
      case EventType::kTrialFinished:
        return change(text(field(body_, "name")), [&](Trial& trial) { apply_changes(trial, body_); });
      default:
        return;  // A timer only moves the study's time on.
    }
  }

  void tell(std::string reason, std::string message, bool warning = false) {
    history_.timeline.push_back({event_.time, warning, std::move(reason), std::move(message)});
  }

 private:
  void fold_study(bool deleted) {
    const std::string by = event_.actor.empty() ? "" : " by " + event_.actor;
    const Json before = std::exchange(study_.object, with_spec(field(body_, "object"), study_.object));
    if (before.is_null()) {
      study_.created_at = created_at(study_.object) != 0 ? created_at(study_.object) : event_.time;
      study_.submitter = event_.actor;
      tell("Created", "the study was created" + by);
    }
    if (field(body_, "object").contains("spec") || field(before, "metadata") != field(study_.object, "metadata"))
      read_spec(study_);
    if (field(before, "status") != field(study_.object, "status")) study_.status_written_at = event_.time;
    if (!deleted || study_.deleted_at != 0) return;
    study_.deleted_at = event_.time;
    tell("Deleted", "the study was deleted" + by);
  }

  void fold_pin() {
    const bool managed = flag(field(body_, "managed"));
    if (study_.total > 0 && managed != study_.managed)
      tell(managed ? "TakenOver" : "HandedBack",
           managed ? "trainledger manages the study" : "trainledger only observes the study");
    study_.managed = managed;
    if (body_.contains("warmStart")) study_.warm_start = text(body_["warmStart"]);
  }

  void fold_refusal() {
    const std::string& effect = text(field(body_, "effect"));
    const std::string& message = text(field(body_, "message"));
    const Note note = refusal_note(effect, message, event_.time);
    tell("Refused", note.message, true);
    if (flag(field(body_, "permanent"))) study_.fatal_refusal = note;
    if (effect.starts_with("advise ")) study_.refusal = note;
    change(effect.substr(effect.find('/') + 1), [&](Trial& trial) { trial.refusal = note; });
  }

  void add(Trial trial) {
    trial.number = ++study_.total;
    trial.state = trial_state::kPending;
    if (trial.created_at == 0) trial.created_at = event_.time;
    study_.started_at = earliest(study_.started_at, trial.created_at);
    history_.trials.push_back(trial);
    study_.trials[trial.name] = std::move(trial);
  }

  void fold_draw() {
    study_.refusal = {};
    study_.exhausted_after.reset();
    add(body_.get<Trial>());
  }

  void fold_trial_object() {
    const std::string& name = text(field(body_, "name"));
    const Trial told = trial_in(study_, field(body_, "object"));
    const bool deleted = flag(field(body_, "deleted"));
    if (!study_.trials.contains(name))
      add({.name = name, .parameters = told.parameters, .origin = "observed", .created_at = told.created_at});
    change(name, [&](Trial& trial) {
      trial.object = deleted ? "" : text(field(body_, "uid"));
      trial.object_state = deleted || field(body_, "object", "status", "conditions").empty() ? "" : told.state;
      trial.object_deleted = deleted;
      if (!trial.job.empty()) trial.refusal = {};
      // While we are its controller, a Trial only repeats what we wrote; but one that we never ran brings its result.
      if (trial.finished() || (study_.managed && (trial.origin != "observed" || !told.finished()))) return;
      trial.started_at = earliest(trial.started_at, told.started_at);
      trial.state = told.state;
      trial.note = told.note;
      trial.metrics = told.metrics;
      trial.objective = told.objective;
      trial.finished_at = told.finished_at;
      if (deleted && !trial.finished()) {
        trial.state = trial_state::kKilled;
        trial.note = {"Deleted", "the Trial was deleted before it finished", event_.time};
      }
    });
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
    study_.diverged += trial.diverged && trial.state == trial_state::kNoMetrics ? 1 : 0;
    study_.stopped += trial.was_stopped() ? 1 : 0;
    auto& names = study_.finished_names[trial.state];
    names.push_back(trial.name);
    if (names.size() > kNamesPerState) names.erase(names.begin());
    if (trial.state == trial_state::kFailed || trial.state == trial_state::kNoMetrics) {
      study_.last_failure = {trial.state, fmt::format("trial {}: {}", trial.name, trial.note.message), event_.time};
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
  const Json& body_;
  StudyHistory& history_;
};

std::optional<Json> update_of_trial(const Study& study, const Observation& seen) {
  const auto known =
      seen.name.empty() ? std::ranges::find(study.trials, seen.uid, [](const auto& item) { return item.second.object; })
                        : study.trials.find(seen.name);
  const bool is_known = known != study.trials.end();
  if (!study.is_experiment() || (!is_known && (seen.object.is_null() || study.deleted_at != 0))) return std::nullopt;
  const Trial told = trial_in(study, seen.object);
  const bool has_status = !field(seen.object, "status", "conditions").empty();
  if (is_known && !seen.deleted && known->second.object == seen.uid &&
      known->second.object_state == (has_status ? told.state : ""))
    return std::nullopt;
  Json body = observation_body(seen, seen.object);
  if (is_known) body["name"] = known->first;
  if (seen.deleted) body["deleted"] = true;
  // No later observation can add anything.
  if (seen.deleted || told.finished()) body["last"] = true;
  return body;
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
    fold.run();
  } catch (const std::exception& error) {
    study.parked = fmt::format("event {} could not be read: {}", event.position, shorten(error.what(), 200));
    fold.tell("Parked", study.parked, true);
  }
  std::erase_if(study.trials, [&](const auto& item) { return is_settled(study, item.second); });
  return history;
}

std::optional<Json> update_from(const Study& study, const Observation& seen) {
  if (seen.kind == names::kTrial) return update_of_trial(study, seen);
  Json object = seen.object;
  if (!is_study_kind(seen.kind) || study.deleted_at != 0 || !trim_known_spec(object, study.object, seen.deleted))
    return std::nullopt;
  return observation_body(seen, std::move(object));
}

}  // namespace trainledger::reduce
