#include "services/local/study_objects.h"

#include "services/codec/observations.h"
#include "services/local/admission.h"
#include "services/model/strings.h"
#include "services/render/trial.h"
#include "services/system/crypto.h"

namespace trainledger::local {
namespace {

using Action = Effect::Action;

void create(const engine::Round& round, const reduce::Study& study, const Effect& effect, engine::Inputs& inputs) {
  Json object = tree_of(effect.body);
  try {
    if (is_job_kind(effect.kind)) {
      render::Runtimes runtimes = render::builtin_runtimes();
      if (const auto own = round.resources.find(render::runtime_key(object)); own != round.resources.end())
        runtimes[own->first] = own->second;
      check_trial_job(object, runtimes);
    }
  } catch (const Error& error) {
    // A runtime can still be applied.
    const bool permanent = !contains(error.what(), "was not found");
    inputs.emplace_back(engine::Report{study.uid, EffectFailed{{effect.key(), 422, error.what(), permanent}}});
    return;
  }
  object["metadata"]["uid"] = system::random_uuid();
  object["metadata"]["creationTimestamp"] = format_time(round.now);
  inputs.emplace_back(*observation_of(object));
}

Json trial_with_status(const reduce::Study& study, const Effect& effect) {
  const Trial& trial = study.trials.at(effect.name);
  return {{"kind", names::kTrial},
          {"metadata", {{"name", trial.name}, {"namespace", study.ns()}, {"uid", trial.object}}},
          {"spec", {{"parameterAssignments", assignment_list(study.spec, trial.parameters)}}},
          {"status", tree_of(effect.body)}};
}

}  // namespace

std::string execute_for_study(const engine::Round& round, const reduce::Study& study, const Effect& effect,
                              engine::Inputs& inputs) {
  const auto job = round.jobs.find(effect.uid);
  if (effect.action == Action::kCreate) {
    create(round, study, effect, inputs);
  } else if (effect.kind == names::kTrial) {
    inputs.emplace_back(*observation_of(trial_with_status(study, effect)));
  } else if (is_study_kind(effect.kind)) {
    Json object = tree_of(study.object);
    if (effect.action == Action::kUpdate) object.patch_inplace(tree_of(effect.body));
    if (effect.action == Action::kUpdateStatus) object["status"] = tree_of(effect.body);
    inputs.emplace_back(*observation_of(object));
  } else if (job != round.jobs.end()) {
    const bool deleted = effect.action == Action::kDelete;
    const Json object = tree_of(job->second.object);
    inputs.emplace_back(*observation_of(deleted ? object : object.patch(tree_of(effect.body)), deleted));
    return effect.uid;
  }
  return "";
}

}  // namespace trainledger::local
