#include "services/local/local_backend.h"

#include <fcntl.h>
#include <spdlog/spdlog.h>
#include "services/codec/objects.h"
#include "services/codec/observations.h"
#include "services/json/objects.h"
#include "services/local/batch_job.h"
#include "services/local/job_set_controller.h"
#include "services/local/scheduler.h"
#include "services/local/study_objects.h"
#include "services/local/warnings.h"
#include "services/model/strings.h"
#include "services/reduce/job.h"
#include "services/system/crypto.h"

namespace trainledger::local {
namespace {

constexpr Millis kPollInterval = 25;

void observe(const Json& object, engine::Inputs& inputs, bool deleted = false) {
  inputs.emplace_back(*observation_of(object, deleted));
}

// The Service goes straight into the job's stream: here no other can have its name.
void report_service(const reduce::Job& job, const Json& job_set, engine::Inputs& inputs) {
  if (const Json service = service_for(job_set); !service.is_null()) {
    inputs.emplace_back(
        engine::Report{job.uid, ObjectObserved{{.kind = names::kService,
                                                .name = name_of(service),
                                                .state = codec::state_in(dump(service["spec"]), names::kService)}}});
  }
}

Devices gpus_of(const Machine& machine, const reduce::Job& job) {
  return machine.gpus_for(machine.directory.launcher(launcher_uid(job)));
}

void create_job_set(const Machine& machine, const reduce::Job& job, const Json& desired, Millis now,
                    engine::Inputs& inputs) {
  Json job_set = with_job_set_defaults(desired);
  job_set["metadata"]["uid"] = system::random_uuid();
  job_set["metadata"]["creationTimestamp"] = format_time(now);
  observe(job_set, inputs);
  report_service(job, job_set, inputs);
  auto warnings = unhonoured(job_set);
  if (std::ranges::count(warnings, kNoGpus) > 0 && !gpus_of(machine, job).empty()) std::erase(warnings, kNoGpus);
  if (!warnings.empty()) {
    const Warning warning{
        names::kJobSet, name_of(job_set), uid_of(job_set), {reasons::kNotHonoured, join(warnings, "; "), now}, now};
    inputs.emplace_back(Observation{
        .kind = names::kEvent, .ns = job.ns(), .uid = system::random_uuid(), .owners = {job.uid}, .state = warning});
  }
}

// True if it changed the JobSet.
bool execute(const Machine& machine, const reduce::Job& job, const Effect& effect, Millis now, engine::Inputs& inputs) {
  if (effect.action == Effect::Action::kUpdateStatus) {
    Json object = tree_of(job.object);
    object["status"] = tree_of(effect.body);
    observe(object, inputs);
    return false;
  }
  if (effect.uid == job.uid && effect.action == Effect::Action::kDelete) {
    observe(tree_of(job.object), inputs, /*deleted=*/true);
    return true;
  }
  if (effect.kind == names::kPod && effect.action == Effect::Action::kDelete) {
    system::File(machine.directory.pod(effect.uid) / kKillFile, O_WRONLY | O_CREAT).write("");
    return false;
  }
  if (effect.kind != names::kJobSet) {  // A PodGroup, or MPI's hosts and keys, which are not needed here.
    inputs.emplace_back(engine::Report{job.uid, EffectDone{effect.key()}});
    return false;
  }
  if (effect.action == Effect::Action::kCreate) {
    create_job_set(machine, job, tree_of(effect.body), now, inputs);
  } else if (effect.action == Effect::Action::kUpdate) {
    observe(tree_of(job.job_set).patch(tree_of(effect.body)), inputs);
  } else {
    observe(tree_of(job.job_set), inputs, /*deleted=*/true);
  }
  return true;
}

void place_pods(const reduce::Job& job, const Placement& placement, Millis now, engine::Inputs& inputs) {
  const std::string& verdict = placement.why_not;
  for (const auto& [uid, record] : job.pods) {
    if (!record.live() || !record.pod.node.empty() || (!verdict.empty() && record.pod.unscheduled.message == verdict))
      continue;
    Pod pod = record.pod;
    pod.unscheduled = verdict.empty() ? Note{} : Note{"Unschedulable", verdict, now};
    if (verdict.empty()) {
      pod.node = names::kLocalNode;
      pod.scheduled_at = now;
      if (placement.gpus.contains(uid)) pod.devices = placement.gpus.at(uid);
    }
    inputs.emplace_back(observation_of(pod, job.ns()));
  }
}

Json batch_job_status(const reduce::Job& job, bool finished, Millis now) {
  Json status = Json::object();
  for (const auto& [uid, record] : job.pods) {
    if (record.stop_asked_at != 0) continue;
    Json& count = status[record.live() ? "active" : record.pod.phase == PodPhase::kSucceeded ? "succeeded" : "failed"];
    count = integer(count) + 1;
  }
  if (!finished) return status;
  const Json job_set = tree_of(job.job_set);
  const std::optional<Note> failure = batch_jobs(job, job_set, now).front().failure;
  status.erase("active");
  status["conditions"].push_back(
      failure ? make_condition("Failed", true, failure->reason, failure->message, now)
              : make_condition("Complete", true, "CompletionsReached", "the job completed", now));
  return status;
}

// Marks the job as busy if `work` changed it. A record that makes `work` throw holds up no other job.
void apart_from_others(const std::string& uid, std::set<std::string>& busy, const std::function<bool()>& work) {
  try {
    if (work()) busy.insert(uid);
  } catch (const Json::exception& error) {
    spdlog::error("job {} cannot be run: {}", uid, error.what());
  }
}

bool is_on_node(const reduce::PodRecord& record) { return record.live() && !record.pod.node.empty(); }

}  // namespace

engine::Inputs LocalBackend::advance(const engine::Round& round) {
  engine::Inputs inputs;
  const bool poll = round.now >= polled_at_ + kPollInterval || round.now < polled_at_;
  if (round.changed.empty() && round.effects.empty() && round.study_effects.empty() && !poll) return inputs;
  if (poll) polled_at_ = round.now;
  for (const auto& uid : round.changed) controller_due_[uid] = round.now;

  // Only one part changes a job's objects in a round, so that each starts from what is durable.
  std::set<std::string> busy;
  for (const auto& [study, effect] : round.study_effects) busy.insert(execute_for_study(round, *study, effect, inputs));
  const std::set<std::string> changed_by_studies = busy;
  for (const auto& [uid, effect] : round.effects) {
    if (changed_by_studies.contains(uid) && is_job_kind(effect.kind)) continue;  // It would undo that change.
    apart_from_others(uid, busy, [&] { return execute(machine_, round.jobs.at(uid), effect, round.now, inputs); });
  }
  next_round_ = 0;
  const std::vector<const reduce::Job*> working = jobs_with_work(round);
  for (const reduce::Job* one : working) {
    const reduce::Job& job = *one;
    const std::string& uid = job.uid;
    if (std::ranges::any_of(job.pods, [](const auto& item) { return is_on_node(item.second); }))
      next_round_ = polled_at_ + kPollInterval;
    if (busy.contains(uid) || !job.parked.empty() || (!poll && !round.changed.contains(uid))) continue;
    apart_from_others(uid, busy, [&] { return run_pods(round, job, inputs) || control_job_set(round, job, inputs); });
  }
  if (poll && !kubelet_.take_backlog()) caught_up_ = true;
  std::erase_if(controller_due_, [&](const auto& item) { return !round.jobs.contains(item.first); });
  for (const auto& [uid, due] : controller_due_)
    next_round_ = earliest(next_round_, std::max(due, polled_at_ + kPollInterval));

  if (round.changed.empty()) return inputs;
  const auto gpus_for = [this](const reduce::Job& job) { return gpus_of(machine_, job); };
  for (const auto& [uid, verdict] : schedule(working, machine_.cpu_millis, gpus_for)) {
    if (!busy.contains(uid)) place_pods(round.jobs.at(uid), verdict, round.now, inputs);
  }
  return inputs;
}

std::vector<const reduce::Job*> LocalBackend::jobs_with_work(const engine::Round& round) {
  working_.insert(round.changed.begin(), round.changed.end());
  std::erase_if(working_, [&](const std::string& uid) {
    const auto job = round.jobs.find(uid);
    return job == round.jobs.end() || (!is_active(job->second) && !controller_due_.contains(uid));
  });
  std::vector<const reduce::Job*> jobs;
  jobs.reserve(working_.size());
  for (const auto& uid : working_) jobs.push_back(&round.jobs.at(uid));
  return jobs;
}

bool LocalBackend::run_pods(const engine::Round& round, const reduce::Job& job, engine::Inputs& inputs) {
  bool changed = false;
  for (const auto& [uid, record] : job.pods) {
    if (is_on_node(record) && kubelet_.sync(round, job, record, inputs)) changed = true;
  }
  return changed;
}

bool LocalBackend::control_job_set(const engine::Round& round, const reduce::Job& job, engine::Inputs& inputs) {
  const auto due = controller_due_.find(job.uid);
  if (due == controller_due_.end() || due->second > round.now) return false;
  JobSetStep step = step_job_set(job, round.now);
  controller_due_.erase(due);
  if (step.again_at != 0) controller_due_[job.uid] = step.again_at;

  const size_t before = inputs.size();
  for (const reduce::PodRecord* record : step.stop) {
    Pod pod = record->pod;
    pod.deleting_at = round.now;
    inputs.emplace_back(observation_of(pod, job.ns(), /*deleted=*/pod.node.empty()));
  }
  for (Pod& pod : step.create) {
    pod.uid = system::random_uuid();
    pod.name += pod.uid.substr(0, 5);
    inputs.emplace_back(observation_of(pod, job.ns()));
  }
  if (job.is_batch_job()) {
    Json object = tree_of(job.object);
    if (!job.concluded()) object["status"] = batch_job_status(job, step.status.contains("terminalState"), round.now);
    if (dump(object) != job.object.text()) observe(object, inputs);
  } else if (step.remove || !step.status.is_null()) {
    Json job_set = tree_of(job.job_set);
    if (!step.remove) job_set["status"] = std::move(step.status);
    observe(job_set, inputs, step.remove);
  }
  return inputs.size() > before;
}

}  // namespace trainledger::local
