#include "services/render/draft.h"

#include <fmt/core.h>

#include "services/render/merge.h"

namespace trainledger::render {

Json* Draft::replicated_job(std::string_view name) { return find_entry(job_set["spec"]["replicatedJobs"], name); }

Json* Draft::job_with_role(std::string_view role) {
  return replicated_job(text(field(replicated_job_with_role(job_set, role), "name")));
}

Json* Draft::trainer_container() { return container(job_with_role(names::kTrainerRole), names::kTrainerContainer); }

Json* Draft::container(Json* replicated, std::string_view name) {
  if (replicated == nullptr) return nullptr;
  Json& pod = mutable_pod_template(*replicated)["spec"];
  for (const char* list : {"containers", "initContainers"}) {
    if (Json* found = pod.contains(list) ? find_entry(pod[list], name) : nullptr) return found;
  }
  return nullptr;
}

void Draft::set_pod_count(Json& replicated, int64_t count) {
  Json& spec = replicated["template"]["spec"];
  spec["parallelism"] = spec["completions"] = count;
}

void Draft::merge_resources(Json& container) const {
  strategic_merge(container, {{"resources", field(trainer, "resourcesPerNode")}});
}

Json& Draft::add_object(const char* api_version, const char* kind, const std::string& name) {
  other_objects.push_back(
      {{"apiVersion", api_version}, {"kind", kind}, {"metadata", {{"name", name}, {"namespace", namespace_of(job)}}}});
  return other_objects.back();
}

int64_t Draft::nodes() const { return parallelism_of(replicated_job_with_role(job_set, names::kTrainerRole)); }

const Json& Draft::trainer_resources() { return field(*trainer_container(), "resources"); }

std::string Draft::first_host() const {
  const std::string& trainer_job = text(field(replicated_job_with_role(job_set, names::kTrainerRole), "name"));
  return pod_hostname(job_set, trainer_job, 0, 0) + "." + subdomain_of(job_set);
}

void Draft::open_rendezvous_port() {
  Json& ports = (*trainer_container())["ports"];
  for (const Json& port : ports) {
    if (field(port, "containerPort") == kRendezvousPort) return;
  }
  ports.push_back({{"containerPort", kRendezvousPort}, {"protocol", "TCP"}});
}

void Draft::reserve_env(std::initializer_list<std::string_view> variables, std::string_view framework) {
  const Json& env = field(trainer, "env");
  for (size_t i = 0; i < env.size(); ++i) {
    const std::string& name = text(field(env[i], "name"));
    if (std::ranges::find(variables, name) != variables.end()) {
      errors.push_back({fmt::format("spec.trainer.env[{}]", i),
                        fmt::format("{} is set for you by the {} runtime; remove it", name, framework)});
    }
  }
}

void set_env(Json& container, std::string_view name, std::string_view value) {
  upsert(container["env"], {{"name", name}, {"value", value}});
}

void set_env_to_pod_index(Json& container, std::string_view name) {
  const std::string path = fmt::format("metadata.annotations['{}']", names::kCompletionIndex);
  upsert(container["env"], {{"name", name}, {"valueFrom", {{"fieldRef", {{"fieldPath", path}}}}}});
}

void merge_env(Json& container, const Json& env) {
  for (const Json& variable : env) upsert(container["env"], variable);
}

}  // namespace trainledger::render
