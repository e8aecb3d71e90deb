#include "services/kubernetes/admission.h"

#include <fmt/core.h>

#include "services/engine/engine.h"
#include "services/engine/history.h"
#include "services/json/error_status.h"
#include "services/kubernetes/templates.h"
#include "services/render/legacy.h"
#include "services/render/validate.h"
#include "services/system/crypto.h"

namespace trainledger::kubernetes {
namespace {

// Asked of the API server, since a runtime is often applied a moment before its job.
Json live_runtime(const Json& job, Client& client, const storage::Store& store) {
  const Json& reference = field(job, "spec", "runtimeRef");
  const std::string& kind = text(field(reference, "kind"));
  Json runtime = client.find(path_of(names::kTrainerApi, kind, kind == names::kRuntime ? namespace_of(job) : "",
                                     text(field(reference, "name"))));
  if (!runtime.is_null()) return runtime;
  render::Runtimes others;
  for (const auto& [key, object] : store.resources()) others[key];
  others.erase(render::runtime_key(job));
  return render::runtime_for(job, others);
}

void check_priority_class(const Json& objects, Client& client) {
  const std::string& name = text(field(entry(objects, names::kPodGroup, "kind"), "spec", "priorityClassName"));
  if (!name.empty() && !name.starts_with("system-") &&
      client.find(path_of("scheduling.k8s.io/v1", "PriorityClass", "", name)).is_null()) {
    throw Error(
        FieldErrors{{"spec.runtimeRef", fmt::format("the runtime's priorityClassName \"{}\" does not exist", name)}});
  }
}

// Returns its warnings.
std::vector<std::string> check_job(const Json& object, const Json& old_object, bool for_api_server, Client& client,
                                   const storage::Store& store) {
  // Whatever is wrong with a job, it can be suspended, labelled and deleted.
  const auto rest_of_spec = [](const Json& job) {
    return pick(field(job, "spec"),
                {"runtimeRef", "trainer", "initializer", "runtimePatches", "activeDeadlineSeconds", "managedBy"});
  };
  if (!old_object.is_null() && rest_of_spec(object) == rest_of_spec(old_object)) return {};
  const Json job = render::admitted(object);
  Json runtime;
  if (!old_object.is_null()) {
    const Json& jobs = field(old_object, "status", "jobsStatus");
    render::validate_train_job_update(old_object, object, std::all_of(jobs.begin(), jobs.end(), [](const Json& counts) {
                                        return integer(field(counts, "active")) == 0;
                                      }));
  }
  if (!for_api_server) return {};
  if (!old_object.is_null()) runtime = tree_of(engine::load_job(store, uid_of(object)).pin.value_or(Pin{}).runtime);
  if (runtime.is_null()) runtime = live_runtime(job, client, store);
  check_priority_class(render::render_checked(job, runtime), client);
  return render::train_job_warnings(job, runtime);
}

// Returns its warnings.
std::vector<std::string> check_legacy_job(const Json& object, const Json& old_object, const storage::Store& store) {
  if (old_object.is_null())
    return render::legacy_warnings(render::admitted(object),
                                   {.gang_scheduler = engine::settings_of(store).gang_scheduler});
  // Only what changes is judged, so a job that we would refuse can still be suspended, labelled and deleted.
  const Json& counts = field(old_object, "status", "replicaStatuses");
  render::validate_legacy_update(old_object, object, std::all_of(counts.begin(), counts.end(), [](const Json& count) {
                                   return integer(field(count, "active")) == 0;
                                 }));
  return {};
}

void check_study(const Json& object, const Json& old_object) {
  if (old_object.is_null()) {
    render::admitted(object);
    return;
  }
  // Whatever is wrong with a study, it can be labelled and deleted.
  Json after = object;
  if (field(object, "spec") != field(old_object, "spec") || !render::spec_with_defaults(object).is_null())
    after = render::admitted(object);
  render::validate_study_update(old_object, after);
}

Json patch_response(const Json& changes) {
  if (changes.empty()) return {{"allowed", true}};
  return {{"allowed", true}, {"patchType", "JSONPatch"}, {"patch", system::base64_encode(dump(changes))}};
}

}  // namespace

Json default_study(const Json& request) {
  const Json& object = field(request, "object");
  const Json spec = render::spec_with_defaults(object);
  return patch_response(spec.is_null() ? Json() : Json::diff(field(object, "spec"), spec, "/spec"));
}

Json validate(const Json& request, bool for_api_server, Client& client, Access& access, const storage::Store& store) {
  const Json& object = field(request, "object");
  const Json& old_object = field(request, "oldObject");
  try {
    if (kind_of(object) == names::kTrainJob) {
      return {{"allowed", true}, {"warnings", check_job(object, old_object, for_api_server, client, store)}};
    } else if (is_legacy_kind(kind_of(object))) {
      return {{"allowed", true}, {"warnings", check_legacy_job(object, old_object, store)}};
    } else if (is_study_kind(kind_of(object))) {
      check_study(object, old_object);
      if (for_api_server && field(object, "spec", "trialTemplate") != field(old_object, "spec", "trialTemplate"))
        require_template_access(client, access, field(request, "userInfo"), object);
    } else if (kind_of(object).ends_with(names::kRuntime) && field(object, "spec") != field(old_object, "spec")) {
      render::admitted(object);
    }
  } catch (const Error& error) {
    if (error.code() != Code::kInvalid) throw;
    Json status = status_of(error);
    status.erase("details");  // With causes, kubectl prints them and not the message.
    return {{"allowed", false}, {"status", std::move(status)}};
  }
  return {{"allowed", true}};
}

Json stamp_patches(const Json& request, Millis now) {
  const Json& patches = field(request, "object", "spec", "runtimePatches");
  Json changes = Json::array();
  for (size_t i = 0; patches.is_array() && i < patches.size(); ++i) {
    const Json& before =
        entry(field(request, "oldObject", "spec", "runtimePatches"), text(field(patches[i], "manager")), "manager");
    const bool same =
        !before.is_null() && field(before, "trainingRuntimeSpec") == field(patches[i], "trainingRuntimeSpec");
    const std::string time = text_or(field(same               ? before
                                           : before.is_null() ? patches[i]
                                                              : Json(),
                                           "time"),
                                     format_time(whole_seconds(now)));
    if (field(patches[i], "time") != time)
      changes.push_back({{"op", "add"}, {"path", fmt::format("/spec/runtimePatches/{}/time", i)}, {"value", time}});
  }
  return patch_response(changes);
}

}  // namespace trainledger::kubernetes
