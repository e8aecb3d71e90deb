#include "services/reduce/reduce.h"

#include <fmt/core.h>

#include "services/model/error.h"
#include "services/model/strings.h"
#include "services/reduce/attempts.h"
#include "services/reduce/decide.h"
#include "services/reduce/folds.h"

namespace trainledger::reduce {
namespace {

// Only the pods that the job still has need them. Past the limit the last one grows.
void add_interval(const Job& job, std::vector<Interval>& intervals, Interval added) {
  constexpr size_t kMaxIntervals = 1000;
  const Millis archived = job.archived_attempts.empty() ? 0 : time_of(field(job.archived_attempts.back(), "createdAt"));
  std::erase_if(intervals, [&](const Interval& interval) { return interval.to != 0 && interval.to < archived; });
  if (intervals.size() < kMaxIntervals) return intervals.push_back(added);
  intervals.back().to = added.to;
}

void fold_timer(const Fold& fold) {
  Job& job = fold.job;
  const Millis at = integer(field(fold.event.body, "at"));
  job.fired_timers[text(field(fold.event.body, "name"))] = at;
  if (field(fold.event.body, "name") != kStallTimer) return;
  fold.warn(0, "Stalled", "no progress since " + format_time(job.progress.heard_at));
  if (!job.pin || (!job.stalls.empty() && job.stalls.back().to == 0)) return;
  const Millis silent_since = at - job.pin->settings.stall_after;
  // A sample may have come between the timer's firing and its place in the log.
  add_interval(job, job.stalls, {silent_since, job.progress.heard_at > silent_since ? job.progress.heard_at : 0});
}

void fold_pin(const Fold& fold) {
  Pin pin = fold.event.body.get<Pin>();
  const bool first = !fold.job.pin || fold.job.pin->runtime.is_null();
  if (first && !pin.objects.is_null() && !fold.job.is_legacy()) {
    fold.tell(0, "Rendered", fmt::format("pinned to {} {}", kind_of(pin.runtime), name_of(pin.runtime)));
  }
  if (pin.settings.manage && !fold.job.managed()) fold.job.managed_since = fold.event.time;
  if (fold.job.pin) {
    // A later pin holds only what changed.
    Pin& earlier = *fold.job.pin;
    if (pin.runtime.is_null()) pin.runtime = std::move(earlier.runtime);
    if (!pin.objects.is_null() && pin.patches != earlier.patches)
      fold.job.effect_results.clear();  // They may differ now.
    if (pin.objects.is_null()) pin.objects = std::move(earlier.objects);
    if (pin.settings.manage != earlier.settings.manage) {
      fold.tell(0, pin.settings.manage ? "TakenOver" : "HandedBack",
                pin.settings.manage ? "trainledger manages the job" : "trainledger only observes the job");
    }
  }
  fold.job.pin = std::move(pin);
}

void fold_outcome(const Fold& fold) {
  if (fold.job.outcome) return;
  const Outcome& outcome = fold.job.outcome.emplace(fold.event.body.get<Outcome>());
  if (outcome.succeeded) {
    fold.tell(outcome.note.since, "Succeeded", outcome.note.message);
  } else {
    fold.warn(outcome.note.since, "Failed", outcome.note.reason + ": " + outcome.note.message);
  }
}

void fold_effect_result(const Fold& fold) {
  const Json& body = fold.event.body;
  const std::string& effect = text(field(body, "effect"));
  Json& result = fold.job.effect_results[effect] = body;
  result["at"] = fold.event.time;
  if (fold.event.type == EventType::kEffectFailed) {
    fold.warn(0, "Refused", fmt::format("could not {}: {}", effect, text(field(body, "message"))));
  }
}

// The store takes the text out of the earlier events too, so a later fold comes to the same state.
void fold_erasure(const Fold& fold) {
  fold.job.output_erased = true;
  for (auto& [uid, record] : fold.job.pods) {
    if (record.saved_output.is_object()) record.saved_output.erase("text");
  }
  for (Json& attempt : fold.job.archived_attempts) {
    if (field(attempt, "failure").is_object()) attempt["failure"]["lastOutput"] = nullptr;
  }
  fold.tell(0, "OutputErased",
            "its saved output was erased" + (fold.event.actor.empty() ? "" : " by " + fold.event.actor));
}

void fold_gap(const Fold& fold) {
  Job& job = fold.job;
  const Millis from = integer(field(fold.event.body, "from"));
  const Millis to = integer(field(fold.event.body, "to"));
  job.unobserved_until = to;
  if (from < to) add_interval(job, job.gaps, {from, to});
  fold.warn(from, "Unobserved",
            fmt::format("nothing was seen from {} to {} ({}); what changed in between shows only by its result",
                        format_time(from), format_time(to), format_duration(to - from)));
}

void fold_event(const Fold& fold) {
  const Json& body = fold.event.body;
  switch (fold.event.type) {
    case EventType::kObjectObserved:
    case EventType::kObjectDeleted:
      return fold_object(fold, fold.event.type == EventType::kObjectDeleted);
    case EventType::kObservationMissed:
      return fold_gap(fold);
    case EventType::kJobPinned:
      return fold_pin(fold);
    case EventType::kJobFinished:
      return fold_outcome(fold);
    case EventType::kProgressReported:
      return fold_report(fold, field(body, "trainerStatus"), text(field(body, "reportId")));
    case EventType::kSamplesRecorded:
      return fold_output_samples(fold);
    case EventType::kOutputSaved:
      if (const auto record = fold.job.pods.find(text(field(body, "pod"))); record != fold.job.pods.end()) {
        record->second.saved_output = body;
        note_rank(fold.job, record->second, integer(field(body, "rank")));
      }
      return;
    case EventType::kOutputErased:
      return fold_erasure(fold);
    case EventType::kPodsListed:
      fold.job.pods_listed = true;
      return;
    case EventType::kTimerFired:
      return fold_timer(fold);
    case EventType::kEffectDone:
    case EventType::kEffectFailed:
      return fold_effect_result(fold);
    default:
      return;
  }
}

}  // namespace

History reduce(Job& job, const Event& event) {
  if (job.uid.empty()) {
    job.uid = event.stream;
    job.first_position = event.position;
  }
  job.position = event.position;
  job.time = event.time;
  History history;
  history.usage_changed = event.type != EventType::kProgressReported && event.type != EventType::kSamplesRecorded;
  const Fold fold{job, event, history};
  try {
    fold_event(fold);
  } catch (const std::exception& error) {
    job.parked = fmt::format("event {} could not be read: {}", event.position, shorten(error.what(), 200));
    fold.warn(0, "Parked", job.parked);
  }
  return history;
}

}  // namespace trainledger::reduce
