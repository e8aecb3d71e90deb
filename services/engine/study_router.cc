#include "services/engine/study_router.h"

#include "services/engine/history.h"

namespace trainledger::engine {
namespace {

// Whoever may make a Trial must not thereby get hold of another job of that name.
bool belongs_to(const reduce::Job& job, const reduce::Study& study, const std::string& trial_object = "") {
  const auto is_owned_by = [&](const std::string& uid) {
    return std::ranges::count(job.object.head->metadata.owners, uid, &Owner::uid) > 0;
  };
  return job.object.label(names::kStudyLabel) == study.uid || is_owned_by(study.uid) ||
         (!trial_object.empty() && is_owned_by(trial_object));
}

bool may_have_trials_of(const reduce::Study& study, std::string_view kind) {
  if (!study.is_experiment()) return kind == names::kTrainJob;
  const std::string& given = study.object.spec->trial_kind;
  return given.empty() || given == kind;
}

// An answer or result may come twice, or after the study has moved on.
bool is_still_wanted(const reduce::Study& study, const EventBody& body) {
  const auto trial_named = [&](const std::string& name) {
    const auto found = study.trials.find(name);
    return found == study.trials.end() ? nullptr : &found->second;
  };
  const auto is_next = [&](int64_t number) { return reduce::wants_draw(study) && number == study.total + 1; };
  if (const auto* drawn = body_as<TrialDrawn>(body)) return is_next(drawn->number);
  if (const auto* exhausted = body_as<StudyExhausted>(body))
    return is_next(exhausted->number) && study.exhausted_after != exhausted->finished;
  if (const auto* verdict = body_as<TrialJudged>(body)) {
    const Trial* trial = trial_named(verdict->name);
    return trial != nullptr && reduce::wants_verdict(*trial) && verdict->reruns == trial->reruns &&
           verdict->marks > trial->judged;
  }
  if (const auto* failed = body_as<StudyEffectFailed>(body)) {
    const std::string message = reduce::refusal_note(failed->effect, failed->message, 0).message;
    if (failed->effect.starts_with("advise ")) return reduce::wants_draw(study) && study.refusal.message != message;
    const Trial* trial = trial_named(failed->effect.substr(failed->effect.find('/') + 1));
    return trial != nullptr && trial->refusal.message != message;
  }
  return body_as<StudyTimerFired>(body) != nullptr || body_as<TrialImported>(body) != nullptr;
}

}  // namespace

void StudyRouter::record(const reduce::Study* study, const Observation& seen) {
  static const reduce::Study kNewStudy;
  auto update = reduce::update_from(study != nullptr ? *study : kNewStudy, seen);
  if (!update) return;
  // Another Trial under the name of one that is settled must not run it again.
  if (seen.kind == names::kTrial && !seen.deleted && study != nullptr && study->managed &&
      !study->trials.contains(seen.name) && !ledger().store().trials({study->uid, seen.name}).empty())
    return;
  // Nor does late word of an earlier Trial of that name bear on the present one.
  if (seen.kind == names::kTrial && study != nullptr && study->trials.contains(seen.name)) {
    const std::string& present = study->trials.at(seen.name).object;
    if (!present.empty() && present != seen.uid &&
        (seen.deleted || (!seen.rewound && ledger().route(present).value_or(storage::Route{}).version > seen.version)))
      return;
  }
  recorder_.append(study != nullptr ? study->uid : seen.uid,
                   seen.kind == names::kTrial ? StudyEvent(TrialObserved{std::move(*update)})
                   : seen.deleted             ? StudyEvent(StudyDeleted{std::move(*update)})
                                              : StudyEvent(StudyObserved{std::move(*update)}),
                   seen.actor);
}

void StudyRouter::take(const reduce::Study& study, Report report) {
  // The agenda and the backends do not tell a study from a job.
  if (const auto* timer = body_as<TimerFired>(report.body)) report.body = StudyEvent(StudyTimerFired{*timer});
  if (const auto* failed = body_as<EffectFailed>(report.body)) report.body = StudyEvent(StudyEffectFailed{*failed});
  if (is_still_wanted(study, report.body)) recorder_.append(study.uid, std::move(report.body), report.actor);
}

// An OptimizationJob has no Trial objects, so trials that we did not draw are known by their jobs.
void StudyRouter::adopt_as_trial(const reduce::Job& job) {
  const std::string& name = job.object.label(names::kOptimizationJobLabel);
  const reduce::Study* study =
      name.empty() ? nullptr : ledger().studies().named(names::kOptimizationJob, job.ns(), name);
  if (study == nullptr || job.deleted_at != 0 || job.created_at < study->created_at ||
      study->trials.contains(job.name()))
    return;
  if (!belongs_to(job, *study) || !ledger().store().trials({study->uid, job.name()}).empty()) return;
  recorder_.append(study->uid, reduce::adopted_trial(*study, job));
}

void StudyRouter::pin(const reduce::Study& study, const Settings& settings) {
  const bool managed = reduce::should_manage(study, settings);
  if (managed == study.managed || !study.parked.empty()) return;
  StudyPinned pinned{managed};
  if (managed && study.warm_start.empty() && !study.spec.warm_start.empty())
    pinned.warm_start = warm_start_of(ledger().store(), study.object.head->metadata, study.spec);
  recorder_.append(study.uid, std::move(pinned));
}

void StudyRouter::follow_trial(const reduce::Study& study, const std::string& name, const Settings& settings,
                               const reduce::Fleet& fleet, bool informed) {
  // One update can lead to the next: a lost job that is already gone, say.
  constexpr int kMostSteps = 4;
  for (int step = 0; step < kMostSteps && study.trials.contains(name); ++step) {
    const Trial& trial = study.trials.at(name);
    const reduce::Job* job = trial.job.empty() ? nullptr : ledger().job(trial.job);
    for (const Kind* kind : all_kinds()) {
      if (job == nullptr && is_job_kind(kind->name) && may_have_trials_of(study, kind->name))
        job = ledger().job_named(study.ns(), name, kind->name);
    }
    // A job that only has the name is left alone; ours is refused for as long as it is there.
    if (job != nullptr && job->uid != trial.job && !belongs_to(*job, study, trial.object)) job = nullptr;
    auto update = reduce::trial_update(study, trial, job, {settings, fleet, recorder_.event_time()}, informed);
    if (!update) return;
    recorder_.append(study.uid, std::move(*update));
  }
}

void StudyRouter::advance(const Settings& settings, const reduce::Fleet& fleet, bool informed) {
  Studies& studies = ledger().studies();
  std::map<std::string, std::set<std::string>> moved;  // Trials whose jobs were touched, by study.
  for (const auto& stream : ledger().touched()) {
    const reduce::Job& job = ledger().jobs().at(stream);
    if (const std::string owner = studies.owner_of_trial(job.ns(), job.name()); !owner.empty())
      moved[owner].insert(job.name());
  }
  for (const auto& [owner, trials] : moved) {
    for (const auto& name : trials)
      studies.guard(owner, [&](const reduce::Study& study) { follow_trial(study, name, settings, fleet, informed); });
  }
  const auto advance = [&](const reduce::Study& study) {
    if (informed) pin(study, settings);
    // An ending stops the trials that have not started, and a trial's result may bring the ending.
    for (Position before = -1; before != study.position;) {
      before = study.position;
      std::vector<std::string> waiting;
      for (const auto& [name, trial] : study.trials) {
        if (trial.job.empty() || trial.job_ended_at != 0 || trial.object_deleted ||
            trial.origin == TrialOrigin::kObserved || !trial.stop.reason.empty())
          waiting.push_back(name);
      }
      for (const auto& name : waiting) follow_trial(study, name, settings, fleet, informed);
      if (auto verdict = reduce::verdict_for(study, informed)) recorder_.append(study.uid, std::move(*verdict));
    }
  };
  for (const auto& stream : studies.touched()) studies.guard(stream, advance);
}

}  // namespace trainledger::engine
