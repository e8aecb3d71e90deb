#include "services/render/render.h"

#include <fmt/core.h>

#include "services/json/quantity.h"
#include "services/json/utf8.h"
#include "services/model/embedded.h"
#include "services/model/strings.h"
#include "services/render/collectors.h"
#include "services/render/frameworks.h"
#include "services/render/manifest.h"
#include "services/render/merge.h"
#include "services/render/validate.h"
#include "services/render/work_directory.h"

namespace trainledger::render {
namespace {

struct Framework {
  const char* policy;
  void (*apply)(Draft&);
  bool goes_by_names = false;  // Of the replicated jobs, so that it needs none with the trainer's role.
};

constexpr std::array kFrameworks = {Framework{"jax", apply_jax}, Framework{"torch", apply_torch},
                                    Framework{"xgboost", apply_xgboost}, Framework{"mpi", apply_mpi, true},
                                    Framework{"flux", apply_flux}};

void check_patch(Draft& draft, const Json& patch, const std::string& path) {
  const Json& jobs = replicated_jobs(patch);
  for (size_t i = 0; i < jobs.size(); ++i) {
    const std::string job_path = fmt::format("{}.spec.replicatedJobs[{}]", path, i);
    const std::string& job_name = text(field(jobs[i], "name"));
    const Json* target = draft.replicated_job(job_name);
    if (target == nullptr) {
      draft.errors.push_back({job_path + ".name", fmt::format("the runtime has no replicated job \"{}\"", job_name)});
      continue;
    }
    for (const char* list : {"containers", "initContainers"}) {
      const Json& containers = field(pod_spec(jobs[i]), list);
      for (size_t j = 0; j < containers.size(); ++j) {
        const std::string container_path = fmt::format("{}.template.spec.template.spec.{}[{}]", job_path, list, j);
        const std::string& name = text(field(containers[j], "name"));
        const bool has_own_field =
            name == names::kTrainerContainer || name == "dataset-initializer" || name == "model-initializer";
        if (entry(field(pod_spec(*target), list), name).is_null()) {
          draft.errors.push_back(
              {container_path + ".name",
               fmt::format("the runtime's job \"{}\" has no \"{}\" among its {}", job_name, name, list)});
        } else if (has_own_field && !field(containers[j], "env").empty()) {
          draft.errors.push_back(
              {container_path + ".env",
               fmt::format("must not be patched on \"{}\"; use spec.trainer.env or spec.initializer", name)});
        }
      }
    }
  }
}

void apply_patches(Draft& draft) {
  const Json& patches = field(draft.job, "spec", "runtimePatches");
  for (size_t i = 0; i < patches.size(); ++i) {
    const Json& patch = field(patches[i], "trainingRuntimeSpec", "template");
    check_patch(draft, patch, fmt::format("spec.runtimePatches[{}].trainingRuntimeSpec.template", i));
    strategic_merge(draft.job_set, patch);
  }
  Json& metadata = draft.job_set["metadata"] = pick(field(draft.job_set, "metadata"), {"labels", "annotations"});
  metadata["name"] = name_of(draft.job);
  metadata["namespace"] = namespace_of(draft.job);
}

void set_pod_counts(Draft& draft) {
  const Json& policy = field(draft.runtime, "spec", "mlPolicy");
  for (Json& replicated : draft.job_set["spec"]["replicatedJobs"]) {
    int64_t count = parallelism_of(replicated);
    if (role_of(replicated) == names::kTrainerRole) {
      count =
          integer(field(draft.trainer, "numNodes"), policy.is_null() ? count : integer(field(policy, "numNodes"), 1));
    }
    Draft::set_pod_count(replicated, count);
  }
}

void apply_framework(Draft& draft) {
  for (const Framework& framework : kFrameworks) {
    if (draft.policy(framework.policy).is_null()) continue;
    if (framework.goes_by_names || draft.trainer_container() != nullptr) framework.apply(draft);
  }
}

void apply_trainer(Draft& draft) {
  Json* container = draft.trainer_container();
  if (container == nullptr) return;
  strategic_merge(*container, pick(draft.trainer, {"image", "command", "args", "workingDir"}));
  merge_env(*container, field(draft.trainer, "env"));
}

void apply_initializers(Draft& draft) {
  for (const auto& item : field(draft.job, "spec", "initializer").items()) {
    const std::string role = item.key() + "-initializer";
    const Json& initializer = item.value();
    Json* container = Draft::container(draft.job_with_role(role), role);
    if (container == nullptr) {
      draft.errors.push_back({"spec.initializer." + item.key(),
                              fmt::format("the runtime needs a {0} job, with a container \"{0}\"", role)});
      continue;
    }
    if (initializer.contains("storageUri")) set_env(*container, "STORAGE_URI", text(field(initializer, "storageUri")));
    merge_env(*container, field(initializer, "env"));
    if (initializer.contains("secretRef")) (*container)["envFrom"].push_back(pick(initializer, {"secretRef"}));
  }
}

void check_name_length(Draft& draft) {
  constexpr size_t kMaxLabel = 63;
  const std::string& name = name_of(draft.job);
  size_t suffix = 0;
  for (const Json& replicated : replicated_jobs(draft.job_set)) {
    const std::string last =
        pod_hostname(draft.job_set, text(field(replicated, "name")), std::max<int64_t>(replicas_of(replicated) - 1, 0),
                     std::max<int64_t>(parallelism_of(replicated) - 1, 0)) +
        "-xxxxx";
    suffix = std::max(suffix, last.size() - name.size());
  }
  if (name.size() + suffix > kMaxLabel) {
    draft.errors.push_back(
        {"metadata.name", fmt::format("has {} characters, but at most {} fit in the names of this job's pods",
                                      name.size(), kMaxLabel - std::min(suffix, kMaxLabel))});
  }
}

}  // namespace

void add_progress_reporting(Draft& draft, Json& replicated, const Options& options) {
  if (options.progress_url.empty()) return;
  const std::string directory = "/var/run/secrets/kubeflow/trainer";
  const std::string audience = progress_audience(namespace_of(draft.job), name_of(draft.job));
  Json& pod = mutable_pod_template(replicated)["spec"];
  const std::string volume = unused_name(field(pod, "volumes"), names::kProgressVolume);
  for (Json& container : pod["containers"]) {
    set_env(container, names::kProgressUrlVariable, options.progress_url + "/apis/" + audience);
    set_env(container, names::kProgressCaVariable, directory + "/ca.crt");
    set_env(container, names::kProgressTokenVariable, directory + "/token");
    upsert(container["volumeMounts"], {{"name", volume}, {"mountPath", directory}, {"readOnly", true}}, "mountPath");
  }
  Json sources = Json::array();
  sources.push_back(
      {{"serviceAccountToken", {{"audience", audience}, {"expirationSeconds", 3600}, {"path", "token"}}}});
  if (!options.progress_ca.empty()) {
    const std::string name = name_of(draft.job) + "-tls-config";
    if (draft.other_objects.empty() || name_of(draft.other_objects.back()) != name)
      draft.add_object("v1", names::kConfigMap, name)["data"]["ca.crt"] = options.progress_ca;
    sources.push_back(
        {{"configMap", {{"name", name}, {"items", Json::array({Json{{"key", "ca.crt"}, {"path", "ca.crt"}}})}}}});
  }
  upsert(pod["volumes"], {{"name", volume}, {"projected", {{"sources", sources}}}});
}

Json render_job(const Json& job, const Json& runtime, const Options& options) {
  Draft draft{.job = job,
              .runtime = runtime,
              .job_set = field(runtime, "spec", "template"),
              .trainer = field(job, "spec", "trainer"),
              .size_suffix = options.size_suffix()};
  if (replicated_jobs(draft.job_set).empty())
    throw Error(FieldErrors{{"spec.runtimeRef", "the runtime has no replicated jobs"}});
  apply_patches(draft);
  set_pod_counts(draft);
  if (Json* container = draft.trainer_container()) draft.merge_resources(*container);
  apply_framework(draft);
  apply_gang_policy(draft);
  if (Json* trainer = draft.job_with_role(names::kTrainerRole)) add_progress_reporting(draft, *trainer, options);
  apply_trainer(draft);
  apply_initializers(draft);
  add_work_directory(draft, options);
  add_annotated_collector(draft, options.own_image);
  return finish(draft);
}

Json finish(Draft& draft) {
  const Json& job = draft.job;
  check_name_length(draft);
  if (!draft.errors.empty()) throw Error(draft.errors);

  draft.job_set["apiVersion"] = names::kJobSetApi;
  draft.job_set["kind"] = names::kJobSet;
  draft.job_set["spec"]["suspend"] = is_suspended(job);
  Json objects = std::move(draft.other_objects);
  objects.insert(objects.begin(), draft.job_set);
  if (!uid_of(job).empty()) {
    for (Json& object : objects) object["metadata"]["ownerReferences"] = Json::array({owner_reference(job)});
  }
  // The Service belongs to the JobSet, whose controller makes it.
  if (Json service = service_for(draft.job_set); !service.is_null()) objects.push_back(std::move(service));
  return objects;
}

std::vector<std::string> train_job_warnings(const Json& job, const Json& runtime) {
  const Json& job_set = field(runtime, "spec", "template");
  std::vector<std::string> warnings;
  for (const auto& item : field(job, "spec", "initializer").items()) {
    const std::string role = item.key() + "-initializer";
    const Json& container = entry(field(pod_spec(replicated_job_with_role(job_set, role)), "containers"), role);
    if (field(container, "volumeMounts").empty())
      warnings.push_back(
          fmt::format("the runtime's {} mounts no volume, so what it fetches reaches no other pod", role));
  }
  if (!replicated_job_with_role(job_set, names::kTrainerRole).is_null()) return warnings;
  const Json& policy = field(runtime, "spec", "mlPolicy");
  std::vector<std::string> idle;
  for (const auto& item : field(job, "spec", "trainer").items()) {
    if (!item.key().starts_with("num") || !policy.contains("mpi")) idle.push_back("spec.trainer." + item.key());
  }
  for (const Framework& framework : kFrameworks) {
    if (!framework.goes_by_names && policy.contains(framework.policy))
      idle.push_back(fmt::format("the runtime's mlPolicy.{}", framework.policy));
  }
  if (idle.empty()) return warnings;
  warnings.push_back(fmt::format("no job of the runtime has the label {}: trainer, so these have no effect: {}",
                                 names::kRoleLabel, join(idle, ", ")));
  return warnings;
}

Json render_checked(const Json& job, const Json& runtime, const Options& options) {
  const Json checked_job = admitted(job);
  Json checked_runtime;
  try {
    checked_runtime = admitted(runtime);
  } catch (const Error& error) {
    throw Error(FieldErrors{{"spec.runtimeRef", std::string("the runtime is not valid: ") + error.what()}});
  }
  return render_job(checked_job, checked_runtime, options);
}

std::string runtime_key(const Json& job) {
  const Json& reference = field(job, "spec", "runtimeRef");
  const std::string kind = text_or(field(reference, "kind"), names::kClusterRuntime);
  return object_key(kind, kind == names::kRuntime ? namespace_of(job) : "", text(field(reference, "name")));
}

const Json& runtime_for(const Json& job, const Runtimes& runtimes) {
  const std::string key = runtime_key(job);
  if (const auto found = runtimes.find(key); found != runtimes.end()) return found->second;
  const Json& reference = field(job, "spec", "runtimeRef");
  const std::string& name = text(field(reference, "name"));
  const std::string prefix = key.substr(0, key.size() - name.size());
  std::vector<std::string> siblings;
  for (const auto& [other, runtime] : runtimes) {
    // A namespace's own runtimes are not named: this message also reaches callers who may not list them.
    if (other.starts_with(prefix) && prefix.starts_with(names::kClusterRuntime))
      siblings.push_back(other.substr(prefix.size()));
  }
  const bool other_kind = runtimes.contains(object_key(names::kRuntime, namespace_of(job), name));
  throw Error(FieldErrors{
      {"spec.runtimeRef", fmt::format("{} \"{}\" was not found{}", key.substr(0, key.find('/')), shorten(name, 253),
                                      other_kind ? "; for the TrainingRuntime of that name, set kind: TrainingRuntime"
                                                 : suggest(name, siblings))}});
}

Runtimes runtimes_with(Runtimes runtimes, const std::vector<Document>& documents) {
  for (const auto& document : documents) {
    if (kind_of(document.value).ends_with(names::kRuntime)) runtimes[object_key(document.value)] = document.value;
  }
  return runtimes;
}

const Runtimes& builtin_runtimes() {
  static const auto kRuntimes = [] {
    std::vector<SourceFile> files;
    for (const auto& file : embedded::runtimes()) files.push_back({std::string(file.name), std::string(file.content)});
    return runtimes_with({}, read_manifests(files, ""));
  }();
  return kRuntimes;
}

}  // namespace trainledger::render
