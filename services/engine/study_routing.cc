#include "services/engine/history.h"
#include "services/engine/router.h"

// The router's part for studies.
namespace trainledger::engine {
namespace {

// Whoever may make a Trial must not thereby get hold of another job of that name.
bool belongs_to(const reduce::Job& job, const reduce::Study& study, const std::string& trial_object = "") {
  const Json& owners = field(job.object, "metadata", "ownerReferences");
  return label_of(job.object, names::kStudyLabel) == study.uid || !entry(owners, study.uid, "uid").is_null() ||
         (!trial_object.empty() && !entry(owners, trial_object, "uid").is_null());
}

bool may_have_trials_of(const reduce::Study& study, std::string_view kind) {
  if (!study.is_experiment()) return kind == names::kTrainJob;
  const std::string& given = kind_of(field(study.object, "spec", "trialTemplate", "trialSpec"));
  return given.empty() || given == kind;
}

// An answer or result may come twice, or after the study has moved on.
bool is_still_wanted(const reduce::Study& study, const Report& report) {
  const Json& body = report.body;
  const auto trial_named = [&](const std::string& name) {
    const auto found = study.trials.find(name);
    return found == study.trials.end() ? nullptr : &found->second;
  };
  switch (report.type) {
    case EventType::kStudyTimerFired:
      return true;
    case EventType::kTrialDrawn:
    case EventType::kStudyExhausted:
      return reduce::wants_draw(study) && field(body, "number") == study.total + 1 &&
             study.exhausted_after != integer(field(body, "finished"), -1);
    case EventType::kTrialJudged: {
      const reduce::Trial* trial = trial_named(text(field(body, "name")));
      return trial != nullptr && reduce::wants_verdict(*trial) && field(body, "reruns") == trial->reruns &&
             field(body, "marks") > trial->judged;
    }
    case EventType::kStudyEffectFailed: {
      const std::string& effect = text(field(body, "effect"));
      const std::string message = reduce::refusal_note(effect, text(field(body, "message")), 0).message;
      if (effect.starts_with("advise ")) return reduce::wants_draw(study) && study.refusal.message != message;
      const reduce::Trial* trial = trial_named(effect.substr(effect.find('/') + 1));
      return trial != nullptr && trial->refusal.message != message;
    }
    default:
      return false;
  }
}

}  // namespace

void Router::record_for_study(const reduce::Study* study, const Observation& seen) {
  static const reduce::Study kNewStudy;
  auto body = reduce::update_from(study != nullptr ? *study : kNewStudy, seen);
  if (!body) return;
  // Another Trial under the name of one that is settled must not run it again.
  if (seen.kind == names::kTrial && !seen.deleted && study != nullptr && study->managed &&
      !study->trials.contains(seen.name) && !ledger_->store().trials({study->uid, seen.name}).empty())
    return;
  // Nor does late word of an earlier Trial of that name bear on the present one.
  if (seen.kind == names::kTrial && study != nullptr && study->trials.contains(seen.name)) {
    const std::string& present = study->trials.at(seen.name).object;
    if (!present.empty() && present != seen.uid &&
        (seen.deleted || (!seen.rewound && ledger_->route(present).value_or(storage::Route{}).version > seen.version)))
      return;
  }
  const EventType type = seen.kind == names::kTrial ? EventType::kTrialObserved
                         : seen.deleted             ? EventType::kStudyDeleted
                                                    : EventType::kStudyObserved;
  append(study != nullptr ? study->uid : seen.uid, type, std::move(*body), seen.actor);
}

void Router::take_for_study(const reduce::Study& study, Report report) {
  if (report.type == EventType::kTimerFired) report.type = EventType::kStudyTimerFired;
  if (report.type == EventType::kEffectFailed) report.type = EventType::kStudyEffectFailed;
  if (is_still_wanted(study, report)) append(study.uid, report.type, std::move(report.body), report.actor);
}

// An OptimizationJob has no Trial objects, so trials that we did not draw are known by their jobs.
void Router::adopt_as_trial(const reduce::Job& job) {
  const std::string& name = label_of(job.object, names::kOptimizationJobLabel);
  const reduce::Study* study =
      name.empty() ? nullptr : ledger_->studies().named(names::kOptimizationJob, job.ns(), name);
  if (study == nullptr || job.deleted_at != 0 || job.created_at < study->created_at ||
      study->trials.contains(job.name()))
    return;
  if (!belongs_to(job, *study) || !ledger_->store().trials({study->uid, job.name()}).empty()) return;
  append(study->uid, EventType::kTrialDrawn, reduce::adopted_trial(*study, job));
}

void Router::pin(const reduce::Study& study, const Settings& settings) {
  const bool managed = reduce::should_manage(study, settings);
  if (managed == study.managed || !study.parked.empty()) return;
  Json body = {{"managed", managed}};
  if (managed && study.warm_start.empty() && !study.spec.warm_start.empty())
    body["warmStart"] = warm_start_of(ledger_->store(), study.object, study.spec);
  append(study.uid, EventType::kStudyPinned, std::move(body));
}

void Router::follow_trial(const reduce::Study& study, const std::string& name, bool informed) {
  // One update can lead to the next: a lost job that is already gone, say.
  constexpr int kMostSteps = 4;
  for (int step = 0; step < kMostSteps && study.trials.contains(name); ++step) {
    const reduce::Trial& trial = study.trials.at(name);
    const reduce::Job* job = trial.job.empty() ? nullptr : ledger_->job(trial.job);
    for (const char* kind : kJobKinds) {
      if (job == nullptr && may_have_trials_of(study, kind)) job = ledger_->job_named(study.ns(), name, kind);
    }
    // A job that only has the name is left alone; ours is refused for as long as it is there.
    if (job != nullptr && job->uid != trial.job && !belongs_to(*job, study, trial.object)) job = nullptr;
    auto update = reduce::trial_update(study, trial, job, event_time(), informed);
    if (!update) return;
    append(study.uid, update->type, std::move(update->body));
  }
}

void Router::advance_studies(const Settings& settings, bool informed) {
  Studies& studies = ledger_->studies();
  std::map<std::string, std::set<std::string>> moved;  // Trials whose jobs were touched, by study.
  for (const auto& stream : ledger_->touched()) {
    const reduce::Job& job = ledger_->jobs().at(stream);
    if (const std::string owner = studies.owner_of_trial(job.ns(), job.name()); !owner.empty())
      moved[owner].insert(job.name());
  }
  for (const auto& [owner, trials] : moved) {
    for (const auto& name : trials)
      studies.guard(owner, [&](const reduce::Study& study) { follow_trial(study, name, informed); });
  }
  const auto advance = [&](const reduce::Study& study) {
    if (informed) pin(study, settings);
    // An ending stops the trials that have not started, and a trial's result may bring the ending.
    for (Position before = -1; before != study.position;) {
      before = study.position;
      std::vector<std::string> waiting;
      for (const auto& [name, trial] : study.trials) {
        if (trial.job.empty() || trial.job_ended_at != 0 || trial.object_deleted || trial.origin == "observed" ||
            !trial.stop.reason.empty())
          waiting.push_back(name);
      }
      for (const auto& name : waiting) follow_trial(study, name, informed);
      if (auto verdict = reduce::verdict_for(study, informed))
        append(study.uid, verdict->type, std::move(verdict->body));
    }
  };
  for (const auto& stream : studies.touched()) studies.guard(stream, advance);
}

}  // namespace trainledger::engine
