#include "services/reduce/decide.h"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "services/reduce/diagnosis.h"
#include "services/reduce/legacy.h"

namespace trainledger::reduce {
namespace {

// Reports of progress reach the job's status at most this often.
constexpr Millis kStatusInterval = 10 * kSecond;
// The JobSet controller has this long to make the Service.
constexpr Millis kServiceWait = 5 * kSecond;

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

// False if they all exist. They come before the pods that mount them, or that name them as their group.
bool create_companions(const Job& job, Decision& decision, bool runs = false) {
  const size_t before = decision.effects.size();
  for (const Json& object : job.pin->objects) {
    if (kind_of(object) == names::kJobSet || kind_of(object) == names::kService) continue;
    Effect effect = effect_on(Effect::Action::kCreate, object, object);
    const auto result = job.effect_results.find(effect.key());
    if (result == job.effect_results.end() ? !runs : result->second.refused() || result->second.lost)
      decision.effects.push_back(std::move(effect));
  }
  return decision.effects.size() > before;
}

void decide_job_set(const Job& job, Decision& decision) {
  const bool is_suspended = flag(field(job.job_set, "spec", "suspend"));
  if (job.has_job_set() && !job.suspended() && !is_suspended) {
    if (!job.effect_results.empty()) create_companions(job, decision, /*runs=*/true);
    return;
  }
  if ((!job.has_job_set() || is_suspended) && create_companions(job, decision)) return;
  if (!job.has_job_set() && job.pin->objects.empty()) return;

  // An adopted JobSet that we could not have rendered is still suspended and resumed.
  Json desired = job.pin->objects.empty() ? job.job_set : job.pin->objects.front();
  desired["spec"]["suspend"] = job.suspended();
  if (!job.has_job_set()) {
    // One that removes itself could run, end and vanish before the log has it. So it starts only once it is logged.
    if (desired["spec"].contains("ttlSecondsAfterFinished")) desired["spec"]["suspend"] = true;
    return decision.effects.push_back(effect_on(Effect::Action::kCreate, desired, desired));
  }

  // At a resume JobSet only adds to its Jobs. What has to go leaves its template first, and then goes with the Jobs.
  if (is_suspended && !job.suspended()) {
    const Effect renewal{Effect::Action::kDelete, names::kBatchApi, names::kChildJobs, name_of(job.job_set),
                         uid_of(job.job_set)};
    const auto renewed = job.effect_results.find(renewal.key());
    if (has_lost_placement(job.job_set, desired)) {
      desired["spec"]["suspend"] = true;
    } else if (job.placement_shrank && (renewed == job.effect_results.end() || renewed->second.refused())) {
      return decision.effects.push_back(renewal);
    }
  }
  if (Json patch = job_set_patch(desired, job.job_set); !patch.empty())
    decision.effects.push_back(effect_on(Effect::Action::kUpdate, job.job_set, std::move(patch)));
}

void decide_service(const Job& job, Decision& decision) {
  if (!job.service.is_null() || !job.has_job_set() || job.suspended() || is_terminating(job.job_set)) return;
  Millis needed_since = 0;
  for (const auto& [uid, record] : job.pods) {
    if (record.live()) needed_since = earliest(needed_since, record.pod.created_at);
  }
  Json service = needed_since == 0 ? Json() : service_for(job.job_set);
  if (service.is_null()) return;
  if (const Millis due = std::max({needed_since, job.service_lost_at, job.managed_since}) + kServiceWait;
      job.time < due) {
    decision.timers["service"] = due;
    return;
  }
  service["metadata"]["ownerReferences"] = Json::array({owner_reference(job.job_set)});
  decision.effects.push_back(effect_on(Effect::Action::kCreate, service, service));
}

void decide_objects(const Job& job, Decision& decision) {
  if (job.is_legacy()) decide_legacy(job, decision);
  if (!job.outcome) {
    // Pods of the stock operator's run on, or are gone before any of ours is made.
    if (job.has_stand_in() && (job.has_job_set() || job.has_live_pod())) return;
    decide_job_set(job, decision);
    decide_service(job, decision);
  } else if (!job.is_legacy() && job.outcome->note.reason.ends_with("DeadlineExceeded") && job.has_job_set() &&
             !is_terminating(job.job_set)) {
    decision.effects.push_back(effect_on(Effect::Action::kDelete, job.job_set, nullptr));
  }
}

// Times are left out: they differ between controllers, and say nothing new.
Json comparable_status(const Json& status) {
  Json summary = pick(status, {"jobsStatus", "replicaStatuses"});
  summary["started"] = status.contains("startTime");
  for (const Json& item : field(status, "conditions"))
    summary["conditions"].push_back(pick(item, {"type", "status", "reason", "message"}));
  return summary;
}

void decide_status(const Job& job, Decision& decision) {
  Json status = desired_status(job);
  const Json& present = field(job.object, "status");
  if (differences(comparable_status(status), comparable_status(present)).empty()) {
    if (field(status, "trainerStatus") == field(present, "trainerStatus")) return;
    const Millis due = job.status_written_at + kStatusInterval;
    if (!job.outcome && job.time < due) {
      decision.timers["status"] = due;
      return;
    }
  }
  if (status.empty()) status["conditions"] = Json::array();  // The CRD refuses a status without a field.
  decision.effects.push_back(effect_on(Effect::Action::kUpdateStatus, job.object, std::move(status)));
}

}  // namespace

Effect effect_on(Effect::Action action, const Json& object, Json body) {
  return {action, text(field(object, "apiVersion")), kind_of(object), name_of(object), uid_of(object), std::move(body)};
}

Decision decide(const Job& job) {
  Decision decision;
  if (!job.parked.empty() || job.object.is_null()) return {.live = false};
  if (!job.outcome) {
    decision.timers = verdict_times(job);
    if (const Millis stall = job.suspended() ? 0 : stall_time(job, current_pods(job)); stall != 0)
      decision.timers[kStallTimer] = stall;
    if (const Millis lapse = job.warnings.empty() ? 0 : diagnose(job).lapses_at; lapse != 0)
      decision.timers["warning"] = lapse;
    std::erase_if(decision.timers, [&](const auto& timer) { return job.has_fired(timer.first, timer.second); });
  }
  if (is_ours(job)) {
    decide_objects(job, decision);
    decide_status(job, decision);
  }
  const bool job_set_will_go =
      job.managed() && job.has_job_set() &&
      (job.deleted_at != 0 || !field(job.job_set, "spec", "ttlSecondsAfterFinished").is_null());
  const bool at_rest = (job.outcome ? job.concluded() : !job.stop_reason().empty()) && decision.timers.empty();
  decision.live = !at_rest || !decision.effects.empty() || (job.outcome && job_set_will_go) || job.has_live_pod();
  return decision;
}

bool has_lost_placement(const Json& earlier, const Json& later) {
  const auto has_lost = [](const Json& before, const Json& after) {
    for (const auto& item : before.items()) {
      if (before.is_object() ? !after.contains(item.key())
                             : std::none_of(after.begin(), after.end(),
                                            [&](const Json& kept) { return differences(item.value(), kept).empty(); }))
        return true;
    }
    return false;
  };
  for (const Json& replicated : replicated_jobs(earlier)) {
    const Json& before = field(job_spec(replicated), "template");
    const Json& after = field(job_spec(entry(replicated_jobs(later), text(field(replicated, "name")))), "template");
    for (const auto& [part, key] : {std::pair("spec", "nodeSelector"),
                                    {"spec", "tolerations"},
                                    {"spec", "schedulingGates"},
                                    {"metadata", "labels"},
                                    {"metadata", "annotations"}}) {
      if (!after.is_null() && has_lost(field(before, part, key), field(after, part, key))) return true;
    }
  }
  return false;
}

Json desired_objects(const Job& job) {
  Json objects = job.pin && !job.pin->objects.is_null() ? job.pin->objects : Json::array();
  if (!objects.empty()) objects.front()["spec"]["suspend"] = job.suspended();
  return objects;
}

std::vector<std::string> context_of(const Job& job) {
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
