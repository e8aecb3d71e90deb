#include "services/reduce/options.h"
#include <ranges>
#include "services/model/recovery_options.h"
#include "services/reduce/diagnosis.h"

namespace trainledger::reduce {
namespace {

constexpr int64_t kMostDoublings = 6;
constexpr Millis kSilenceBeforeFirstProgress = 30 * kMinute;

// Nothing if the job's own rhythm decides.
std::optional<Millis> fixed_silence(const Job& job) {
  const std::string& given = option_of(job, names::kStallAnnotation);
  if (given == kLearnedRhythm) return std::nullopt;
  if (const auto duration = given.empty() ? std::nullopt : parse_duration(given)) return duration;
  return job.pin->settings.learns_rhythm ? std::nullopt : std::optional(job.pin->settings.stall_after);
}

// A hang that comes again at its step may be a pause that the job needs.
int64_t doublings_of_silence(const Job& job) {
  for (const RecoveryDecision& decision : std::views::reverse(job.recovery.decisions)) {
    if (decision.trouble != Trouble::kHang || decision.advice) continue;
    const Stint* stint = job.work.stint_of(job.attempt_count());
    const bool is_at_that_step = stint != nullptr && stint->first_step
                                     ? decision.step && std::abs(stint->last_step - *decision.step) <= stint->stride
                                     : !decision.step;
    return is_at_that_step ? std::min(decision.repeats + 1, kMostDoublings) : 0;
  }
  return 0;
}

}  // namespace

const std::string& option_of(const Job& job, const char* annotation) {
  const std::string& own = job.object.annotation(annotation);
  return own.empty() && job.pin ? value_in(job.pin->runtime->metadata.annotations, annotation) : own;
}

bool wants_recovery(const Job& job) {
  const std::string& given = option_of(job, names::kRecoveryAnnotation);
  return job.pin && (given.empty() ? job.pin->settings.recovery : given == "true");
}

bool recovers(const Job& job) {
  if (job.is_batch_job()) return job.rule && wants_recovery(job) && job.pin->settings.manages(names::kExperiment);
  return job.managed() && !job.has_stand_in() &&
         (wants_recovery(job) || !job.job_set.annotation(names::kPlanAnnotation).empty());
}

bool expects_progress(const Job& job) {
  return job.progress.samples > 0 || parse_duration(option_of(job, names::kStallAnnotation));
}

Millis allowed_silence(const Job& job) {
  if (!job.pin) return 0;
  const auto fixed = fixed_silence(job);
  const Millis silence =
      fixed ? *fixed : job.rhythm.longest_silence(job.attempt_count(), job.progress.counters.steps.total);
  const Millis least =
      silence != 0 && job.progress.samples == 0 && expects_progress(job) ? kSilenceBeforeFirstProgress : 0;
  return std::clamp(silence, least, 365 * kDay) << doublings_of_silence(job);
}

bool is_stall_a_hang(const Job& job) { return job.pin && (job.rhythm.is_known() || fixed_silence(job)); }

std::optional<Note> reason_to_stop(const Job& job) {
  const std::string& stop_on = option_of(job, names::kStopOnAnnotation);
  if (stop_on.empty()) return std::nullopt;
  if (const std::string divergence = describe_divergence(job); !divergence.empty() && lists_word(stop_on, "diverged"))
    return Note{reasons::kDiverged, "it was stopped because " + divergence, job.time};
  if (job.rhythm.pace.is_slow && lists_word(stop_on, "slow"))
    return Note{reasons::kSlow, "it was stopped because " + describe_pace(job), job.time};
  return std::nullopt;
}

}  // namespace trainledger::reduce
