#include <fmt/core.h>

#include <algorithm>

#include "services/model/strings.h"
#include "services/reduce/conditions.h"
#include "services/reduce/decide.h"
#include "services/reduce/diagnosis.h"
#include "services/reduce/legacy.h"
#include "services/reduce/options.h"
#include "services/reduce/resize.h"
#include "services/reduce/troubles.h"

// Whether a job has ended, and how.
namespace trainledger::reduce {
namespace {

constexpr const char* kDeadlineTimer = "deadline";
constexpr const char* kStartupTimer = "start-up";
constexpr const char* kRuntimeTimer = "runtime";

// A runtime that was applied just before its job may reach us just after it.
constexpr Millis kRuntimeWait = 3 * kSecond;

std::optional<Outcome> outcome_in(const Job& job, const auto& object, const char* if_succeeded) {
  const Condition* success = object.condition(if_succeeded);
  const Condition* found = success == nullptr ? object.condition("Failed") : success;
  if (found == nullptr) return std::nullopt;
  Note note = note_of(*found);
  if (note.since == 0) note.since = job.time;
  // The stock v1 operator has one reason for every failure.
  if (is_legacy_kind(object.kind()) && contains(note.message, "longer than specified deadline"))
    note.reason = reasons::kDeadlineExceeded;
  if (is_legacy_kind(object.kind()) && contains(note.message, "specified backoff limit"))
    note.reason = reasons::kBackoffLimitExceeded;
  constexpr std::array kControllersOwn = {
      "DeadlineExceeded", "StartupDeadlineExceeded", "TrainingRuntimeNotSupported", "Invalid", "FailedCreate",
      "JobSetLost"};
  const bool from_job_set = object.kind() == names::kJobSet || std::ranges::count(kControllersOwn, note.reason) == 0;
  return Outcome{success != nullptr, std::move(note), from_job_set};
}

// An ending of our own making keeps the reason why the job had not got further.
Outcome cut_short(const Job& job, const char* reason, const std::string& message, Millis at) {
  const Diagnosis before = diagnose(job);
  const std::string context =
      before.stuck ? fmt::format("; it was held up by {}: {}", before.note.reason, before.note.message) : "";
  return {.note = {reason, message + context, at}};
}

// Since the last resume; a restart later on does not count against the start-up.
bool has_ever_started(const Job& job) {
  if (job.archived_count > 0 || has_started(job, current_pods(job))) return true;
  return std::ranges::any_of(attempts_of(job), [&](const Attempt& attempt) {
    return attempt.pods.front()->pod.created_at + kSecond > job.resumed_or_created_at() &&
           has_started(job, attempt.pods);
  });
}

// A store that never saw the JobSet can still tell from the job's status that there was one.
bool has_lost_job_set(const Job& job) {
  if (job.start_in_doubt && !job.has_job_set()) return true;
  if (!job.job_set.is_null())
    return job.job_set_vanished && !job.job_set.suspended() && !job.is_recovering() && !has_outgrown_job_set(job) &&
           !(recovers(job) && symptom_of(job));
  return !job.suspended() && std::ranges::any_of(job.object.status->jobs, [](const JobCounts& counts) {
    return counts.active > 0 || counts.succeeded > 0 || counts.failed > 0;
  });
}

std::optional<Outcome> controller_verdict(const Job& job) {
  const auto times = verdict_times(job);
  const auto has_passed = [&](const char* timer) {
    return times.contains(timer) && job.has_fired(timer, times.at(timer));
  };
  if (has_lost_job_set(job)) {
    return Outcome{.note = {reasons::kJobSetLost,
                            "its JobSet disappeared unseen and may have finished, so it is not run again", job.time}};
  }
  if (!job.pin->error.reason.empty() && !job.has_job_set() &&
      (job.is_legacy() || !job.pin->runtime.is_null() || has_passed(kRuntimeTimer))) {
    return Outcome{.note = job.pin->error};
  }
  for (const auto& [effect, result] : job.effect_results) {
    if (result.permanent && !job.has_job_set()) {
      return Outcome{.note = {"FailedCreate", fmt::format("could not {}: {}", effect, result.message), job.time}};
    }
  }
  if (auto verdict = job.is_legacy() && !job.is_recovering() ? legacy_verdict(job) : std::nullopt) return verdict;
  if (auto note = reason_to_stop(job)) return Outcome{.note = std::move(*note)};
  if (has_passed(kDeadlineTimer)) {
    const Millis at = times.at(kDeadlineTimer);
    return cut_short(job, reasons::kDeadlineExceeded,
                     "the job was active for longer than its deadline of " + format_duration(at - job.active_since()),
                     at);
  }
  if (has_passed(kStartupTimer)) {
    return cut_short(job, reasons::kStartupDeadlineExceeded,
                     "its pods did not all start within " + format_duration(job.pin->settings.startup_deadline),
                     times.at(kStartupTimer));
  }
  return std::nullopt;
}

std::optional<Outcome> find_outcome(const Job& job, bool informed) {
  if (auto outcome = outcome_in(job, job.object, success_type(job.object.kind()))) return outcome;
  const RecoveryDecision* decision = job.recovery.decision_on(job.job_set.uid());
  if (decision != nullptr && !decision->retries) {
    const bool is_spent = job.is_legacy() && decision->counted;
    return Outcome{false,
                   {is_spent ? reasons::kBackoffLimitExceeded : "NotRecovered",
                    decision->evidence + ": " + decision->verdict, decision->at},
                   /*from_job_set=*/true};
  }
  // With recovery, a JobSet that has ended may yet be replaced.
  const bool is_held = decision != nullptr ||
                       (recovers(job) && is_ours(job) && job.job_set.has_ended() && (!informed || symptom_of(job)));
  if (auto outcome = is_held ? std::nullopt : outcome_in(job, job.job_set, "Completed")) {
    if (!job.is_legacy() || outcome->succeeded) return outcome;
    // The pods may overrule it, and their updates may still be to come.
    return informed || job.deleted_at != 0 ? legacy_success(job).value_or(*outcome) : std::optional<Outcome>();
  }
  if (job.deleted_at != 0)
    return cut_short(job, reasons::kDeleted, "the job was deleted before it finished", job.deleted_at);
  return informed && is_ours(job) ? controller_verdict(job) : std::nullopt;
}

}  // namespace

bool is_ours(const Job& job) {
  return job.managed() && !job.is_run_elsewhere() && job.deleted_at == 0 && !job.object.is_terminating();
}

std::map<std::string, Millis> verdict_times(const Job& job) {
  std::map<std::string, Millis> times;
  if (!is_ours(job)) return times;
  if (!job.is_legacy() && job.pin->runtime.is_null() && !job.has_job_set())
    times[kRuntimeTimer] = job.managed_since + kRuntimeWait;
  if (job.suspended()) return times;
  if (const int64_t seconds = std::min<int64_t>(job.policy().active_deadline_seconds, INT32_MAX); seconds > 0) {
    times[kDeadlineTimer] = job.active_since() + seconds * kSecond;
  }
  // A job that was waiting before we took it over gets the whole time again.
  if (const Millis limit = job.pin->settings.startup_deadline; limit != 0 && !has_ever_started(job)) {
    times[kStartupTimer] = std::max(job.active_since(), job.managed_since) + limit;
  }
  return times;
}

std::optional<JobFinished> outcome_for(const Job& job, bool informed) {
  const auto outcome =
      job.outcome || job.object.is_null() || !job.parked.empty() ? std::nullopt : find_outcome(job, informed);
  return outcome ? std::optional(JobFinished{*outcome}) : std::nullopt;
}

}  // namespace trainledger::reduce
