#include "services/reduce/study_decide.h"

#include <fmt/core.h>

#include "services/codec/codec.h"
#include "services/model/question.h"
#include "services/model/strings.h"
#include "services/reduce/study_status.h"

namespace trainledger::reduce {
namespace {

using Action = Effect::Action;

constexpr Millis kStudyStatusInterval = kSecond;
// Clients read the Trials as soon as the study has ended, so its ending waits this long for theirs.
constexpr Millis kTrialStatusWait = 5 * kSecond;

bool needs_job_deleted(const Study& study, const Trial& trial) {
  if (trial.job.empty() || trial.job_gone) return false;
  if (study.deleted_at != 0) return !trial.finished();  // The cluster's collector of garbage takes the others.
  return trial.lost || (trial.finished() ? !study.spec.retains_jobs || trial.job_adopted
                                         : trial.job_queued && !trial.stop.reason.empty());
}

// Katib's clients look up the job of every Trial, so a trial that never had a job gets none.
bool needs_object_written(const Study& study, const Trial& trial) {
  if (!study.is_experiment() || !study.is_ours()) return false;
  if (!trial.object.empty()) return trial.object_lags();
  // A finished trial waits for a Trial with its result, since a repeated request may be making one without.
  const bool wanted = !trial.object_deleted || (trial.finished() && trial.origin != TrialOrigin::kObserved);
  const bool had_job = !trial.job.empty() || (trial.finished() && trial.reruns > 0);
  return had_job && !trial.lost && wanted && study.spec.errors.empty();
}

class Decider {
 public:
  explicit Decider(const Study& study) : study_(study) {}

  Decision run() {
    for (const auto& [name, trial] : study_.trials) {
      if (!trial.finished() && trial.job_ended_at != 0) is_past(trial.job_ended_at + kPodUpdateWait);
      if (study_.managed) decide_trial(trial);
    }
    if (study_.is_ours()) {
      store_defaults();
      ask_advisor();
      write_status();
    }
    decision_.live =
        !study_.outcome || !study_.trials.empty() || !decision_.effects.empty() || !decision_.timers.empty();
    return std::move(decision_);
  }

 private:
  // If not, a timer is set for the earliest such time.
  bool is_past(Millis time) {
    if (time > study_.time) decision_.timers["wake"] = earliest(decision_.timers["wake"], time);
    return time <= study_.time;
  }

  void want(Action action, const std::string& kind, const std::string& name, const std::string& uid,
            JsonText body = {}) {
    decision_.effects.push_back({action, api_version_of(kind), kind, name, uid, std::move(body)});
  }

  void adopt(const Trial& trial, const std::string& kind) {
    want(Action::kUpdate, kind, trial.name, trial.job, render::adoption_of(study_.defaults.object, study_.spec, trial));
  }

  void decide_trial(const Trial& trial) {
    if (needs_job_deleted(study_, trial)) return want(Action::kDelete, trial.job_kind, trial.name, trial.job);
    if (!study_.is_ours()) return;
    if (trial.job_unmeasured && !trial.finished()) {
      adopt(trial, trial.job_kind);
    } else if (!trial.stop.reason.empty() && !trial.finished() && !trial.job.empty() && !trial.job_stopped &&
               !trial.job_gone)
      want(Action::kUpdate, trial.job_kind, trial.name, trial.job, render::stop_of(trial));
    if (needs_object_written(study_, trial) && !trial.object.empty())
      want(Action::kUpdateStatus, names::kTrial, trial.name, trial.object,
           JsonText(codec::encode(trial_status(study_, trial))));
    try {
      if (needs_object_written(study_, trial) && trial.object.empty()) {
        want(Action::kCreate, names::kTrial, trial.name, "",
             render::trial_object_of(study_.defaults.object, study_.spec, trial));
      } else if (trial.job.empty() && !trial.finished() && !study_.outcome && is_past(trial.rerun_at)) {
        const Manifest job = render::job_of(study_.defaults.object, study_.spec, trial);
        // Katib's own batch Job lacks the label by which it would be seen.
        if (trial.origin == TrialOrigin::kObserved && trial.refusal.reason == reasons::kAlreadyExists)
          adopt(trial, job->kind);
        decision_.effects.push_back(creation_of(job));
      }
    } catch (const Error&) {
      return;  // `trial_update` fails such a trial.
    }
  }

  // Clients read them back, and without the admission hook nobody else has filled them in.
  void store_defaults() {
    if (study_.is_experiment() && !study_.defaults.patch.is_null())
      decision_.effects.push_back(effect_on(Action::kUpdate, study_.object.head, study_.defaults.patch));
  }

  void ask_advisor() {
    Question question;
    if (wants_draw(study_)) question = {.draw = study_.total + 1, .finished = study_.finished()};
    for (const auto& [name, trial] : study_.trials) {
      if (wants_verdict(trial))
        question.judge[name] = {trial.number, trial.reruns, trial.judged, std::ssize(trial.marks)};
    }
    if (!question.draw && question.judge.empty()) return;
    // Named after its content, so that a new question does not inherit the back-off of one that was slow.
    const JsonText body(codec::encode(question));
    want(Action::kAdvise, names::kTrial, fmt::format("{:x}", stable_hash(body.text())), "", body);
  }

  void write_status() {
    const StudyStatus status = desired_status(study_);
    if (agree(status, *study_.object.status)) return;
    const bool is_ending = study_.outcome && !ending_in(study_.object);
    const bool trials_lag = std::ranges::any_of(study_.trials, [&](const auto& item) {
      return item.second.finished() &&
             (needs_object_written(study_, item.second) || needs_job_deleted(study_, item.second));
    });
    const Millis due = !is_ending   ? study_.status_written_at + kStudyStatusInterval
                       : trials_lag ? study_.outcome->note.since + kTrialStatusWait
                                    : 0;
    if (is_past(due))
      decision_.effects.push_back(
          effect_on(Action::kUpdateStatus, study_.object.head, JsonText(codec::encode(status))));
  }

  const Study& study_;
  Decision decision_;
};

}  // namespace

Decision decide(const Study& study) {
  if (!study.parked.empty() || study.object.is_null()) return {.live = false};
  return Decider(study).run();
}

bool wants_draw(const Study& study) {
  const int64_t finished = study.finished();
  return study.is_ours() && !study.outcome && study.spec.errors.empty() && study.exhausted_after != finished &&
         study.total - finished < study.spec.parallel_trials && study.total < study.spec.max_trials.value_or(INT32_MAX);
}

bool wants_verdict(const Trial& trial) {
  return trial.judged < std::ssize(trial.marks) && !trial.finished() && !trial.lost && trial.stop.reason.empty() &&
         trial.job_ended_at == 0;
}

bool is_settled(const Study& study, const Trial& trial) {
  if (!trial.finished()) return false;
  // Without this, a later observation of its Trial would be taken for a new trial.
  const bool object_lags = trial.object_lags() && study.deleted_at == 0;
  const bool is_unlinked = trial.origin == TrialOrigin::kObserved && trial.job.empty() && !trial.job_gone;
  return !object_lags && !is_unlinked && !needs_object_written(study, trial) &&
         !(study.managed && needs_job_deleted(study, trial));
}

Note refusal_note(const std::string& effect, const std::string& message, Millis time) {
  if (effect.starts_with("advise ")) return {"CannotDrawTrial", message, time};
  const char* reason = contains(message, "exceeded quota") || contains(message, "failed quota") ? "QuotaExceeded"
                       : contains(message, "belongs to something else")                         ? "AlreadyExists"
                                                                                                : "FailedCreate";
  return {reason, fmt::format("could not {}: {}", effect, message), time};
}

}  // namespace trainledger::reduce
