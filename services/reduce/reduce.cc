#include "services/reduce/reduce.h"

#include <fmt/core.h>

#include "services/json/utf8.h"
#include "services/model/error.h"
#include "services/model/strings.h"
#include "services/reduce/attempts.h"
#include "services/reduce/decide.h"
#include "services/reduce/folds.h"
#include "services/reduce/options.h"

namespace trainledger::reduce {
namespace {

// Only the pods that the job still has need them. Past the limit the last one grows.
void add_interval(const Job& job, std::vector<Interval>& intervals, Interval added) {
  constexpr size_t kMaxIntervals = 1000;
  const Millis archived = job.archived_attempts.empty() ? 0 : job.archived_attempts.back().created_at;
  std::erase_if(intervals, [&](const Interval& interval) { return interval.to != 0 && interval.to < archived; });
  if (intervals.size() < kMaxIntervals) return intervals.push_back(added);
  intervals.back().to = added.to;
}

void fold_body(const Fold& fold, const TimerFired& timer) {
  Job& job = fold.job;
  job.fired_timers[timer.name] = timer.at;
  if (timer.name != kStallTimer) return;
  fold.warn(0, "Stalled", "no progress since " + format_time(job.progress.heard_at));
  if (!job.pin || (!job.stalls.empty() && job.stalls.back().to == 0)) return;
  const Millis silent_since = timer.at - allowed_silence(job);
  // A sample may have come between the timer's firing and its place in the log.
  add_interval(job, job.stalls, {silent_since, job.progress.heard_at > silent_since ? job.progress.heard_at : 0});
}

void fold_body(const Fold& fold, const JobPinned& pinned) {
  Pin pin = pinned;
  const bool first = !fold.job.pin || fold.job.pin->runtime.is_null();
  if (first && !pin.objects.empty() && !fold.job.is_legacy()) {
    fold.tell(0, "Rendered", fmt::format("pinned to {} {}", pin.runtime->kind, pin.runtime->metadata.name));
  }
  if (pin.settings.manage && !fold.job.managed()) fold.job.managed_since = fold.event.time;
  if (fold.job.pin) {
    // A later pin holds only what changed.
    Pin& earlier = *fold.job.pin;
    if (pin.runtime.is_null()) pin.runtime = std::move(earlier.runtime);
    if (!pin.objects.empty() && pin.patches != earlier.patches)
      fold.job.effect_results.clear();  // They may differ now.
    if (pin.objects.empty()) pin.objects = std::move(earlier.objects);
    if (pin.settings.manage != earlier.settings.manage) {
      fold.tell(0, pin.settings.manage ? "TakenOver" : "HandedBack",
                pin.settings.manage ? "trainledger manages the job" : "trainledger only observes the job");
    }
  }
  fold.job.pin = std::move(pin);
}

void fold_body(const Fold& fold, const JobFinished& finished) {
  if (fold.job.outcome) return;
  const Outcome& outcome = fold.job.outcome.emplace(finished);
  prove_charges(fold.job, fold.event.time);
  if (outcome.succeeded) {
    fold.job.work.finish_saving();
    fold.tell(outcome.note.since, "Succeeded", outcome.note.message);
  } else {
    fold.warn(outcome.note.since, "Failed", outcome.note.reason + ": " + outcome.note.message);
  }
}

void fold_body(const Fold& fold, const EffectDone& done) {
  fold.job.effect_results[done.effect] = {.at = fold.event.time};
}

void fold_body(const Fold& fold, const EffectFailed& failed) {
  fold.job.effect_results[failed.effect] = {
      .code = failed.code, .message = failed.message, .permanent = failed.permanent, .at = fold.event.time};
  fold.warn(0, "Refused", fmt::format("could not {}: {}", failed.effect, failed.message));
}

// The store takes the text out of the earlier events too, so a later fold comes to the same state.
void fold_body(const Fold& fold, const OutputErased& /*erased*/) {
  fold.job.output_erased = true;
  erase_saved_output(fold.job);
  fold.tell(0, "OutputErased",
            "its saved output was erased" + (fold.event.actor.empty() ? "" : " by " + fold.event.actor));
}

void fold_body(const Fold& fold, const JobNoted& noted) {
  if (noted.notes) fold.job.notes = *noted.notes;
  if (noted.tags) fold.job.tags = noted.tags;
}

void fold_body(const Fold& fold, const ObservationMissed& gap) {
  Job& job = fold.job;
  const auto [from, to] = gap;
  job.unobserved_until = to;
  if (from < to) add_interval(job, job.gaps, {from, to});
  fold.warn(from, "Unobserved",
            fmt::format("nothing was seen from {} to {} ({}); what changed in between shows only by its result",
                        format_time(from), format_time(to), format_duration(to - from)));
}

void fold_body(const Fold& fold, const OutputSaved& saved) {
  const auto record = fold.job.pods.find(saved.pod);
  if (record == fold.job.pods.end()) return;
  // That of a hang may come late, and must not hide why the pod then failed.
  if (saved.last_line_at != 0 && record->second.fault && record->second.saved_output) return;
  record->second.saved_output = saved;
  note_rank(fold.job, record->second, saved.rank.value_or(0));
}

void fold_body(const Fold& fold, const ObjectObserved& update) { fold_object(fold, update, /*deleted=*/false); }
void fold_body(const Fold& fold, const ObjectDeleted& update) { fold_object(fold, update, /*deleted=*/true); }
void fold_body(const Fold& fold, const ProgressReported& report) { fold_report(fold, report); }
void fold_body(const Fold& fold, const RecoveryDecided& decision) { fold_decision(fold, decision); }
void fold_body(const Fold& fold, const AttemptPlanned& plan) { fold_plan(fold, plan); }
void fold_body(const Fold& fold, const PodsAbandoned& abandoned) { fold_abandonment(fold, abandoned); }
void fold_body(const Fold& fold, const SamplesRecorded& recorded) { fold_output_samples(fold, recorded); }
void fold_body(const Fold& fold, const PodsListed& /*listed*/) { fold.job.pods_listed = true; }
void fold_body(const Fold& /*fold*/, const Unreadable& body) { throw Error(Code::kBadRequest, body.why); }

}  // namespace

void erase_saved_output(Job& job) {
  for (auto& [uid, record] : job.pods) {
    if (record.saved_output) record.saved_output->erase();
  }
  for (AttemptSummary& attempt : job.archived_attempts) {
    if (attempt.failure) attempt.failure->hide_output();
  }
}

History reduce(Job& job, const Event& event) {
  if (job.uid.empty()) {
    job.uid = event.stream;
    job.first_position = event.position;
  }
  job.position = event.position;
  job.time = event.time;
  History history;
  history.usage_changed =
      body_as<ProgressReported>(event.body) == nullptr && body_as<SamplesRecorded>(event.body) == nullptr;
  const Fold fold{job, event, history};
  try {
    std::visit([&](const auto& body) { fold_body(fold, body); }, std::get<JobEvent>(event.body));
  } catch (const std::exception& error) {
    job.parked = fmt::format("event {} could not be read: {}", event.position, shorten(error.what(), 200));
    fold.warn(0, "Parked", job.parked);
  }
  return history;
}

}  // namespace trainledger::reduce
