#include "tests/support/world.h"

#include <fmt/core.h>

#include "services/codec/events.h"
#include "services/codec/observations.h"
#include "services/engine/history.h"
#include "services/local/job_set_controller.h"
#include "services/render/render.h"

namespace trainledger::test {

World::World(bool manage) : manage_(manage) { restart(); }

void World::restart() {
  Settings settings{.manage = manage_, .stall_after = kMinute};
  if (manage_) settings.other_kinds = kinds_where(is_legacy_kind);
  engine.emplace(
      store, clock, this,
      engine::Options{
          .origin = "test", .settings = settings, .builtin_runtimes = render::builtin_runtimes(), .limits = limits});
  engine->settle();
}

void World::observe(const Json& object, bool deleted) { submit(observation_of(object, deleted).value()); }

void World::submit(engine::Input input) {
  engine->submit(std::move(input));
  engine->settle();
}

void World::pass(Millis duration) {
  clock.advance(duration);
  engine->settle();
}

void World::set_suspended(bool suspended) {
  Json object = tree_of(job().object);
  object[run_policy_path(kind_of(object)) / "suspend"] = suspended;
  observe(object);
}

void World::change_pods(int64_t rank, const std::function<void(Pod&)>& change) {
  for (auto [uid, record] : job().pods) {
    if (!record.live() || (rank >= 0 && record.pod.index != rank)) continue;
    change(record.pod);
    engine->submit(observation_of(record.pod, std::string("default")));
  }
  engine->settle();
}

void World::start_pods(int64_t rank) {
  change_pods(rank, [&](Pod& pod) {
    if (pod.phase == PodPhase::kRunning) return;
    pod.node = fmt::format("gpu-{}", pod.index);
    pod.phase = PodPhase::kRunning;
    pod.unscheduled = {};
    pod.scheduled_at = pod.containers.back().running_since = clock.now();
  });
}

void World::end_pods(int64_t exit_code, int64_t rank, const std::string& reason) {
  change_pods(rank, [&](Pod& pod) {
    Container& container = pod.containers.back();
    pod.phase = exit_code == 0 ? PodPhase::kSucceeded : PodPhase::kFailed;
    container.exit = {exit_code, exit_code == 0 ? "Completed" : reason, "", std::exchange(container.running_since, 0),
                      clock.now()};
  });
}

reduce::Job World::job(const std::string& uid) const { return engine::load_job(store, uid); }

Json World::view(const std::string& uid) const { return Json::parse(store.jobs({.uid = uid}).at(0).view); }

std::string World::state(const std::string& uid) const {
  const Json job_view = view(uid);
  return text(job_view["phase"]) + "/" + text(job_view["reason"]);
}

std::string World::exported() const {
  std::string lines;
  for (const LogRecord& event : events_of(store)) lines += codec::export_line(event) + "\n";
  return lines;
}

engine::Inputs World::advance(const engine::Round& round) {
  engine::Inputs inputs;
  for (const auto& [uid, effect] : round.effects) {
    effects.push_back(effect.key());
    if (executes) execute(round.jobs.at(uid), effect, inputs);
  }
  if (!inputs.empty() || !manage_ || !controls) return inputs;
  for (const auto& [uid, live_job] : round.jobs) {
    if (!live_job.has_stand_in()) control(live_job, inputs);
  }
  return inputs;
}

void World::execute(const reduce::Job& target, const Effect& effect, engine::Inputs& inputs) {
  if (effect.kind == names::kPod) {
    inputs.emplace_back(observation_of(target.pods.at(effect.uid).pod, target.ns(), /*deleted=*/true));
    return;
  }
  if (!is_job_kind(effect.kind) && effect.kind != names::kJobSet) {
    inputs.emplace_back(engine::Report{target.uid, EffectDone{effect.key()}});
    return;
  }
  Json object = is_job_kind(effect.kind) ? tree_of(target.object) : tree_of(target.job_set);
  if (effect.action == Effect::Action::kUpdateStatus) object["status"] = tree_of(effect.body);
  if (effect.action == Effect::Action::kUpdate) object = object.patch(tree_of(effect.body));
  if (effect.action == Effect::Action::kCreate) {
    object = with_job_set_defaults(tree_of(effect.body));
    object["metadata"]["uid"] = fmt::format("jobset-{}", ++made_);
    object["metadata"]["creationTimestamp"] = format_time(clock.now());
    Json service = service_for(object);
    service["metadata"]["uid"] = "service";
    inputs.emplace_back(observation_of(service).value());
  }
  inputs.emplace_back(observation_of(object, effect.action == Effect::Action::kDelete).value());
}

void World::control(const reduce::Job& target, engine::Inputs& inputs) {
  local::JobSetStep step = local::step_job_set(target, clock.now());
  for (const reduce::PodRecord* record : step.stop) {
    Pod pod = record->pod;
    pod.deleting_at = clock.now();
    pod.phase = PodPhase::kFailed;
    Container& container = pod.containers.back();
    container.exit = {143, "Error", "", std::exchange(container.running_since, 0), clock.now()};
    inputs.emplace_back(observation_of(pod, target.ns(), /*deleted=*/true));
  }
  for (Pod& pod : step.create) {
    pod.uid = fmt::format("pod-{:04}", ++made_);
    pod.name += std::to_string(made_);
    inputs.emplace_back(observation_of(pod, target.ns()));
  }
  if (!step.remove && step.status.is_null()) return;
  Json job_set = tree_of(target.job_set);
  if (!step.remove) job_set["status"] = step.status;
  inputs.emplace_back(observation_of(job_set, step.remove).value());
}

}  // namespace trainledger::test
