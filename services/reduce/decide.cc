#include "services/reduce/decide.h"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "services/codec/codec.h"
#include "services/codec/objects.h"
#include "services/reduce/diagnosis.h"
#include "services/reduce/legacy.h"
#include "services/reduce/options.h"
#include "services/reduce/recovery.h"
#include "services/reduce/resize.h"
#include "services/render/job_objects.h"
#include "services/render/recovery.h"

namespace trainledger::reduce {
namespace {

// Reports of progress reach the job's status at most this often.
constexpr Millis kStatusInterval = 10 * kSecond;
// The JobSet controller has this long to make the Service.
constexpr Millis kServiceWait = 5 * kSecond;
constexpr Millis kTimeToHeedStop = 2 * kSecond;

bool may_create_job_set(const Job& job) {
  if (needs_plan(job)) return has_fresh_plan(job) && !job.has_live_pod();
  if (job.resizes > 0 && job.has_live_pod()) return false;
  // One whose failure is not decided on yet may have expired.
  return !recovers(job) || (!job.has_live_pod() && (job.is_recovering() || !job.job_set.has_ended()));
}

// False if they all exist. They come before the pods that mount them, or that name them as their group.
bool create_companions(const Job& job, Decision& decision, bool runs = false) {
  const size_t before = decision.effects.size();
  for (const Manifest& object : job.pin->objects) {
    if (object->kind == names::kJobSet || object->kind == names::kService) continue;
    Effect effect = creation_of(object);
    const auto result = job.effect_results.find(effect.key());
    if (result == job.effect_results.end() ? !runs : result->second.refused() || result->second.lost)
      decision.effects.push_back(std::move(effect));
  }
  return decision.effects.size() > before;
}

void decide_job_set(const Job& job, Decision& decision) {
  if (job.has_job_set() ? job.is_recovering() : !may_create_job_set(job)) return;
  if (job.has_job_set() && has_outgrown_job_set(job)) {
    if (!job.job_set.is_terminating() && !job.job_set.has_ended())
      decision.effects.push_back(effect_on(Effect::Action::kDelete, job.job_set.head));
    return;
  }
  const bool is_suspended = job.job_set.suspended();
  if (job.has_job_set() && !job.suspended() && !is_suspended) {
    if (!job.effect_results.empty()) create_companions(job, decision, /*runs=*/true);
    return;
  }
  if ((!job.has_job_set() || is_suspended) && create_companions(job, decision)) return;
  if (!job.has_job_set() && job.pin->objects.empty()) return;

  const JobSet desired = desired_job_set(job);
  bool suspend = job.suspended();
  if (!job.has_job_set()) {
    // One that removes itself could run, end and vanish before the log has it. So it starts only once it is logged.
    suspend = suspend || desired.spec->ttl_seconds_after_finished;
    return decision.effects.push_back(
        effect_on(Effect::Action::kCreate, desired.head, render::with_suspend(planned_job_set(job), suspend)));
  }

  // At a resume JobSet only adds to its Jobs. What has to go leaves its template first, and then goes with the Jobs.
  if (is_suspended && !job.suspended()) {
    const Effect renewal{Effect::Action::kDelete, names::kBatchApi, names::kChildJobs, job.job_set.name(),
                         job.job_set.uid()};
    const auto renewed = job.effect_results.find(renewal.key());
    if (render::has_lost_placement(job.job_set, desired)) {
      suspend = true;
    } else if (job.placement_shrank && (renewed == job.effect_results.end() || renewed->second.refused())) {
      return decision.effects.push_back(renewal);
    }
  }
  if (JsonText patch = render::job_set_patch(desired, suspend, job.job_set); !patch.is_null())
    decision.effects.push_back(effect_on(Effect::Action::kUpdate, job.job_set.head, std::move(patch)));
}

void decide_service(const Job& job, Decision& decision) {
  if (job.service.has_value() || !job.has_job_set() || job.suspended() || job.job_set.is_terminating() ||
      job.is_recovering())
    return;
  Millis needed_since = 0;
  for (const auto& [uid, record] : job.pods) {
    if (record.live()) needed_since = earliest(needed_since, record.pod.created_at);
  }
  if (needed_since == 0 || !job.job_set.spec->has_hostnames) return;
  if (const Millis due = std::max({needed_since, job.service_lost_at, job.managed_since}) + kServiceWait;
      job.time < due) {
    decision.timers["service"] = due;
    return;
  }
  decision.effects.push_back(creation_of(render::service_owned_by(job.job_set)));
}

bool is_cut_short(const Job& job) {
  const std::string& reason = job.outcome->note.reason;
  return job.recovery.decision_on(job.job_set.uid()) == nullptr &&
         (reason.ends_with("DeadlineExceeded") || reason == reasons::kDiverged || reason == reasons::kSlow);
}

void decide_objects(const Job& job, Decision& decision) {
  if (job.is_legacy()) decide_legacy(job, decision);
  if (!job.outcome) {
    // Pods of the stock operator's run on, or are gone before any of ours is made.
    if (job.has_stand_in() && (job.has_job_set() || job.has_live_pod())) return;
    decide_job_set(job, decision);
    decide_service(job, decision);
    decide_shrinking(job, decision);
  } else if (!job.is_legacy() && is_cut_short(job) && job.has_job_set() && !job.job_set.is_terminating()) {
    decision.effects.push_back(effect_on(Effect::Action::kDelete, job.job_set.head));
  }
}

// JAX catches SIGTERM and trains on. A program that only saves and leaves tells of no more progress.
void hurry_stopped_trial(const Job& job, Decision& decision) {
  if (!job.rule || !job.pin || job.stop_reason().empty() || job.rhythm.is_saving) return;
  if (!is_ours(job) && !(job.is_batch_job() && job.pin->settings.manages(names::kExperiment))) return;
  for (const auto& [uid, record] : job.pods) {
    if (record.live() && record.stop_asked_at != 0 && job.progress.heard_at > record.stop_asked_at + kTimeToHeedStop)
      decision.effects.push_back(
          {Effect::Action::kDelete, "v1", names::kPod, record.pod.name, uid, JsonText(R"({"gracePeriodSeconds":1})")});
  }
}

void decide_status(const Job& job, Decision& decision) {
  const JobStatus status = desired_status(job);
  const JobStatus& present = *job.object.status;
  if (agree(status.conditions, present.conditions) && status.jobs == present.jobs &&
      status.replicas == present.replicas && status.started_at.has_value() == present.started_at.has_value()) {
    if (status.trainer_status == present.trainer_status) return;
    const Millis due = job.status_written_at + kStatusInterval;
    if (!job.outcome && job.time < due) {
      decision.timers["status"] = due;
      return;
    }
  }
  std::string body = codec::encode(status);
  if (body == "{}") body = R"({"conditions":[]})";  // The CRD refuses a status without a field.
  decision.effects.push_back(effect_on(Effect::Action::kUpdateStatus, job.object.head, JsonText(std::move(body))));
}

}  // namespace

Effect effect_on(Effect::Action action, const Manifest& object, JsonText body) {
  return {action, object->api_version, object->kind, object->metadata.name, object->metadata.uid, std::move(body)};
}

Effect creation_of(const Manifest& object) {
  return effect_on(Effect::Action::kCreate, object, JsonText(std::string(object.text())));
}

Decision decide(const Job& job) {
  Decision decision;
  if (!job.parked.empty() || job.object.is_null()) return {.live = false};
  if (!job.outcome) {
    decision.timers = verdict_times(job);
    if (const Millis stall = job.suspended() || job.is_recovering() ? 0 : stall_time(job, current_pods(job));
        stall != 0)
      decision.timers[kStallTimer] = stall;
    if (const Millis lapse = job.warnings.empty() ? 0 : diagnose(job).lapses_at; lapse != 0)
      decision.timers["warning"] = lapse;
    std::erase_if(decision.timers, [&](const auto& timer) { return job.has_fired(timer.first, timer.second); });
  }
  decide_recovery(job, decision);
  hurry_stopped_trial(job, decision);
  if (is_ours(job)) {
    decide_objects(job, decision);
    decide_status(job, decision);
  }
  const bool job_set_will_go =
      job.managed() && job.has_job_set() && (job.deleted_at != 0 || job.job_set.spec->ttl_seconds_after_finished);
  const bool at_rest = (job.outcome ? job.concluded() : !job.stop_reason().empty()) && decision.timers.empty();
  decision.live = !at_rest || !decision.effects.empty() || (job.outcome && job_set_will_go) || job.has_live_pod();
  return decision;
}

Manifest planned_job_set(const Job& job) {
  const Manifest& rendered = job.pin->objects.front();
  return job.recovery.plan && (job.has_job_set() ? recovers(job) && job.recovery.plan_is_used : wants_recovery(job))
             ? render::with_plan(rendered, *job.recovery.plan)
             : rendered;
}

// An adopted JobSet that we could not have rendered is still suspended and resumed.
JobSet desired_job_set(const Job& job) {
  return job.pin && !job.pin->objects.empty() ? codec::object_in<JobSet>(job.pin->objects.front().text()) : job.job_set;
}

std::vector<std::string> context_of(const Job& job) {
  std::set<std::string> keys;
  for (const PodRecord* record : pods_in_the_way(job)) {
    if (!record->pod.node.empty()) keys.insert(object_key(names::kNode, "", record->pod.node));
  }
  for (const auto& [node, suspect] : job.recovery.suspects) {
    if (suspect.unfenced && !job.outcome) keys.insert(object_key(names::kNode, "", node));
  }
  if (job.outcome || !job.has_job_set()) return {keys.begin(), keys.end()};
  keys.insert(object_key(names::kService, job.ns(), job.job_set.subdomain()));
  for (const auto& [uid, record] : job.pods) {
    if (!record.pod.node.empty() && record.attempt == job.attempt_count())
      keys.insert(object_key(names::kNode, "", record.pod.node));
  }
  return {keys.begin(), keys.end()};
}

}  // namespace trainledger::reduce
