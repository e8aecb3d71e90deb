#include "services/json/objects.h"

#include <fmt/core.h>
#include "services/json/quantity.h"

namespace trainledger {
namespace {

const Json kNone;

}  // namespace

const Json& condition(const Json& object, std::string_view type, std::string_view status) {
  const Json& found = entry(field(object, "status", "conditions"), type, "type");
  return text(field(found, "status")) == status ? found : kNone;
}

Json make_condition(std::string_view type, bool status, std::string_view reason, std::string_view message,
                    Millis since) {
  return {{"type", type},
          {"status", status ? "True" : "False"},
          {"reason", reason},
          {"message", message},
          {"lastTransitionTime", format_time(since)}};
}

Json owner_reference(const Json& owner) {
  return {{"apiVersion", field(owner, "apiVersion")},
          {"kind", kind_of(owner)},
          {"name", name_of(owner)},
          {"uid", uid_of(owner)},
          {"controller", true},
          {"blockOwnerDeletion", true}};
}

const Json& replicated_job_with_role(const Json& job_set, std::string_view role) {
  for (const Json& replicated : replicated_jobs(job_set)) {
    if (role_of(replicated) == role) return replicated;
  }
  return kNone;
}

std::string subdomain_of(const Json& job_set) {
  return text_or(field(job_set, "spec", "network", "subdomain"), name_of(job_set));
}

std::string pod_hostname(const Json& job_set, std::string_view replicated_job, int64_t job_index, int64_t pod_index) {
  return fmt::format("{}-{}-{}-{}", name_of(job_set), replicated_job, job_index, pod_index);
}

Json service_for(const Json& job_set) {
  const Json& network = field(job_set, "spec", "network");
  if (!flag(field(network, "enableDNSHostnames"), true)) return nullptr;
  Json spec = {{"clusterIP", "None"}, {"selector", {{names::kJobSetNameLabel, name_of(job_set)}}}};
  if (flag(field(network, "publishNotReadyAddresses"), true)) spec["publishNotReadyAddresses"] = true;
  return {{"apiVersion", "v1"},
          {"kind", names::kService},
          {"metadata", {{"name", subdomain_of(job_set)}, {"namespace", namespace_of(job_set)}}},
          {"spec", std::move(spec)}};
}

Json with_job_set_defaults(Json job_set) {
  Json& spec = job_set["spec"];
  spec["network"].emplace("enableDNSHostnames", true);
  spec["network"].emplace("publishNotReadyAddresses", true);
  spec.emplace("successPolicy", Json{{"operator", "All"}});
  spec.emplace("startupPolicy", Json{{"startupPolicyOrder", "AnyOrder"}});
  if (spec.contains("volumeClaimPolicies")) {
    for (Json& policy : spec["volumeClaimPolicies"]) {
      if (field(policy, "retentionPolicy").empty()) policy["retentionPolicy"] = {{"whenDeleted", "Delete"}};
    }
  }
  for (Json& replicated : spec["replicatedJobs"]) {
    replicated["template"]["spec"].emplace("completionMode", "Indexed");
    mutable_pod_template(replicated)["spec"].emplace("restartPolicy", "OnFailure");
  }
  return job_set;
}

void describe_pod_spec(const Json& spec, Pod& pod) {
  pod.cpu_millis = requested_by_pod(spec, "cpu");
  pod.memory_bytes = whole_units(requested_by_pod(spec, "memory"));
  for (const bool init : {true, false}) {
    for (const Json& container : field(spec, init ? "initContainers" : "containers")) {
      pod.containers.push_back({.name = text(field(container, "name")),
                                .image = text(field(container, "image")),
                                .init = init,
                                .sidecar = init && field(container, "restartPolicy") == "Always"});
      if (pod.gpu_resource.empty()) pod.gpu_resource = requested_gpus(field(container, "resources")).resource;
    }
  }
  pod.gpus = whole_units(requested_by_pod(spec, pod.gpu_resource));
}

}  // namespace trainledger
