#include "api/routes.h"
#include "services/json/mask.h"
#include "services/reduce/summary.h"
#include "services/render/rerun.h"

// What a job or study was given to run.
namespace trainledger::api {
namespace {

Response manifest_response(const Json& object) {
  const Json manifest = render::manifest_of(object);
  Json shown = masked(manifest);
  if (shown != manifest) shown["metadata"]["annotations"][names::kMaskedAnnotation] = "true";
  return json_response(shown);
}

// As the JobSet has it, with what its runtime adds.
Json rendered_container(const reduce::Job& job) {
  const ContainerSpec* main = reduce::main_container(job);
  if (main == nullptr) return nullptr;
  const Json job_set = tree_of(job.job_set);
  const Json& trainer = replicated_job_with_role(job_set, names::kTrainerRole);
  return entry(field(pod_spec(trainer.is_null() ? replicated_jobs(job_set).front() : trainer), "containers"),
               main->name);
}

}  // namespace

Response get_manifest(const Call& call) { return manifest_response(tree_of(call.load(call.find_job()).object)); }

Response get_study_manifest(const Call& call) {
  return manifest_response(
      tree_of(engine::load_study(call.backing.store, call.find_study().stream, call.moment()).object));
}

Response get_setup(const Call& call) {
  const reduce::Job job = call.load(call.find_job());
  Json object = tree_of(job.object);
  const auto programs = render::programs_in(object);
  const Json own = programs.empty() ? Json() : masked(*programs.front());
  const Json rendered = rendered_container(job);
  const Json& container = rendered.is_null() ? own : rendered;
  Json command = Json::array();
  for (const char* part : {"command", "args"}) {
    for (const Json& word : field(container, part)) command.push_back(word);
  }
  // Not what a framework or a study adds, which differs from job to job.
  StringMap env;
  for (const Json& variable : field(own, "env")) {
    if (field(variable, "name") != "KATIB_TRIAL_NAME")
      env[text(field(variable, "name"))] =
          variable.contains("valueFrom") ? "from " + dump(variable["valueFrom"]) : text(field(variable, "value"));
  }
  StringMap resources = string_map(field(container, "resources", "requests"));
  resources.merge(string_map(field(container, "resources", "limits")));
  return json_response(
      {{"command", masked(command)},
       {"image", text(field(container, "image"))},
       {"runtime", job.object.spec->runtime},
       {"nodes", job.is_legacy() ? job.object.spec->total_replicas() : job.job_set.trainer().pod_count()},
       {"resources", resources},
       {"env", env},
       {"parameters", reduce::summary_of(job).parameters},
       {"code", job.object.label(names::kCodeLabel)},
       {"commit", job.object.annotation(names::kCommitAnnotation)}});
}

}  // namespace trainledger::api
