#include "services/reduce/decide.h"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "services/reduce/diagnosis.h"

namespace trainledger::reduce {
namespace {

// Reports of progress reach the job's status at most this often.
constexpr Millis kStatusInterval = 10 * kSecond;

bool has_fired(const Job& job, const char* timer, Millis at) {
  const auto fired = job.fired_timers.find(timer);
  return fired != job.fired_timers.end() && fired->second == at;
}

bool is_ours(const Job& job) { return job.managed() && field(job.object, "spec", "managedBy") != names::kMultiKueue; }

bool is_terminating(const Json& object) { return !field(object, "metadata", "deletionTimestamp").is_null(); }

Millis deadline_of(const Job& job) {
  const int64_t seconds = std::min<int64_t>(integer(field(job.object, "spec", "activeDeadlineSeconds")), INT32_MAX);
  return seconds > 0 && !job.suspended() && is_ours(job) ? job.resumed_or_created_at() + seconds * kSecond : 0;
}

std::optional<Outcome> outcome_in(const Job& job, const Json& object, const char* success_type) {
  const Json& success = condition(object, success_type);
  const Json& found = success.is_null() ? condition(object, "Failed") : success;
  if (found.is_null()) return std::nullopt;
  Note note{text(field(found, "reason")), text(field(found, "message")), time_of(field(found, "lastTransitionTime"))};
  if (note.since == 0) note.since = job.time;
  const bool controllers_own = kind_of(object) == names::kTrainJob &&
                               (note.reason == "DeadlineExceeded" || note.reason == "TrainingRuntimeNotSupported");
  return Outcome{!success.is_null(), std::move(note), !controllers_own};
}

// An ending of our own making keeps the reason why the job had not got further.
Outcome cut_short(const Job& job, const char* reason, const std::string& message, Millis at) {
  const Diagnosis before = diagnose(job);
  const std::string context =
      before.stuck ? fmt::format("; it was held up by {}: {}", before.note.reason, before.note.message) : "";
  return {.note = {reason, message + context, at}};
}

std::optional<Outcome> controller_verdict(const Job& job) {
  if (!job.pin->error.reason.empty() && !job.has_job_set()) return Outcome{.note = job.pin->error};
  for (const auto& [effect, result] : job.effect_results) {
    if (flag(field(result, "permanent"))) {
      return Outcome{
          .note = {"FailedCreate", fmt::format("could not {}: {}", effect, text(field(result, "message"))), job.time}};
    }
  }
  if (const Millis deadline = deadline_of(job); deadline != 0 && has_fired(job, kDeadlineTimer, deadline)) {
    return cut_short(
        job, "DeadlineExceeded",
        "the job was active for longer than its deadline of " + format_duration(deadline - job.resumed_or_created_at()),
        deadline);
  }
  if (job.job_set_vanished && !flag(field(job.job_set, "spec", "suspend"))) {
    return Outcome{.note = {"JobSetLost", "its JobSet disappeared unseen and may have finished, so it is not run again",
                            job.time}};
  }
  return std::nullopt;
}

std::optional<Outcome> find_outcome(const Job& job) {
  if (auto outcome = outcome_in(job, job.object, "Complete")) return outcome;
  if (auto outcome = outcome_in(job, job.job_set, "Completed")) return outcome;
  if (job.deleted_at != 0) return cut_short(job, "Deleted", "the job was deleted before it finished", job.deleted_at);
  return is_ours(job) && !is_terminating(job.object) ? controller_verdict(job) : std::nullopt;
}

// JobSet lets only these change, and only around a suspension.
Json job_set_patch(const Json& desired, const Json& observed) {
  Json patch = Json::array();
  const bool suspend = flag(field(desired, "spec", "suspend"));
  const bool suspended = flag(field(observed, "spec", "suspend"));
  if (suspend != suspended) patch.push_back({{"op", "add"}, {"path", "/spec/suspend"}, {"value", suspend}});
  if (!suspend && !suspended) return patch;
  const Json& jobs = replicated_jobs(observed);
  for (size_t i = 0; i < jobs.size(); ++i) {
    const Json& wanted = field(job_spec(entry(replicated_jobs(desired), text(field(jobs[i], "name")))), "template");
    const Json& present = field(job_spec(jobs[i]), "template");
    if (wanted.is_null()) continue;
    const std::string path = fmt::format("/spec/replicatedJobs/{}/template/spec/template", i);
    if (const Json metadata = pick(field(wanted, "metadata"), {"labels", "annotations"});
        !differences(metadata, pick(field(present, "metadata"), {"labels", "annotations"})).empty()) {
      patch.push_back({{"op", "add"}, {"path", path + "/metadata"}, {"value", metadata}});
    }
    for (const char* key : {"nodeSelector", "tolerations", "schedulingGates"}) {
      const Json& value = field(wanted, "spec", key);
      if (differences(value, field(present, "spec", key)).empty()) continue;
      patch.push_back({{"op", value.is_null() ? "remove" : "add"}, {"path", path + "/spec/" + key}});
      if (!value.is_null()) patch.back()["value"] = value;
    }
  }
  return patch;
}

Effect effect_on(Effect::Action action, const Json& object, Json body) {
  return {action, text(field(object, "apiVersion")), kind_of(object), name_of(object), uid_of(object), std::move(body)};
}

void decide_objects(const Job& job, Decision& decision) {
  if (job.outcome) {
    if (job.outcome->note.reason == "DeadlineExceeded" && job.has_job_set() && !is_terminating(job.job_set)) {
      decision.effects.push_back(effect_on(Effect::Action::kDelete, job.job_set, nullptr));
    }
    return;
  }
  if (job.pin->objects.empty() ||
      (job.has_job_set() && !job.suspended() && !flag(field(job.job_set, "spec", "suspend"))))
    return;
  const Json job_set = desired_objects(job).front();
  if (!job.has_job_set()) {
    decision.effects.push_back(effect_on(Effect::Action::kCreate, job_set, job_set));
  } else if (Json patch = job_set_patch(job_set, job.job_set); !patch.empty()) {
    decision.effects.push_back(effect_on(Effect::Action::kUpdate, job.job_set, std::move(patch)));
  }
}

// Times are left out: they differ between controllers, and say nothing new.
Json essence_of(const Json& status) {
  Json essence = pick(status, {"jobsStatus"});
  for (const Json& item : field(status, "conditions"))
    essence["conditions"].push_back(pick(item, {"type", "status", "reason", "message"}));
  return essence;
}

void decide_status(const Job& job, Decision& decision) {
  Json status = desired_status(job);
  const Json& present = field(job.object, "status");
  if (differences(essence_of(status), essence_of(present)).empty()) {
    if (field(status, "trainerStatus") == field(present, "trainerStatus")) return;
    const Millis due = job.status_written_at + kStatusInterval;
    if (!job.outcome && job.time < due) {
      decision.timers[kStatusTimer] = due;
      return;
    }
  }
  decision.effects.push_back(effect_on(Effect::Action::kUpdateStatus, job.object, std::move(status)));
}

}  // namespace

Decision decide(const Job& job) {
  Decision decision;
  if (!job.parked.empty() || job.object.is_null()) return {.live = false};
  if (!job.outcome) {
    if (const Millis at = deadline_of(job); at != 0) decision.timers[kDeadlineTimer] = at;
    const Millis stall = job.suspended() ? 0 : stall_time(job, current_pods(job));
    if (stall != 0 && !has_fired(job, kStallTimer, stall)) decision.timers[kStallTimer] = stall;
  }
  if (is_ours(job) && job.deleted_at == 0 && !is_terminating(job.object)) {
    decide_objects(job, decision);
    decide_status(job, decision);
  }
  const bool job_set_will_go =
      job.managed() && job.has_job_set() &&
      (job.deleted_at != 0 || !field(job.job_set, "spec", "ttlSecondsAfterFinished").is_null());
  decision.live = !job.outcome || !decision.effects.empty() || job_set_will_go ||
                  std::ranges::any_of(job.pods, [](const auto& item) { return item.second.live(); });
  return decision;
}

std::optional<Json> outcome_for(const Job& job) {
  const auto outcome = job.outcome || job.object.is_null() || !job.parked.empty() ? std::nullopt : find_outcome(job);
  return outcome ? std::optional<Json>(std::in_place, *outcome) : std::nullopt;
}

Json desired_objects(const Job& job) {
  Json objects = job.pin && !job.pin->objects.is_null() ? job.pin->objects : Json::array();
  if (!objects.empty()) objects.front()["spec"]["suspend"] = job.suspended();
  return objects;
}

std::vector<std::string> surroundings_of(const Job& job) {
  std::set<std::string> keys;
  if (job.outcome || !job.has_job_set()) return {};
  keys.insert(object_key(names::kService, job.ns(), subdomain_of(job.job_set)));
  for (const auto& [uid, record] : job.pods) {
    if (!record.pod.node.empty() && record.attempt == job.attempt_count())
      keys.insert(object_key(names::kNode, "", record.pod.node));
  }
  return {keys.begin(), keys.end()};
}

}  // namespace trainledger::reduce
