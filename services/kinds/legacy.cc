#include "services/kinds/legacy.h"

#include <algorithm>
#include "services/json/utf8.h"
#include "services/model/strings.h"

namespace trainledger::legacy {

const Framework& framework_of(const Json& job) {
  if (!is_legacy_kind(kind_of(job))) throw Error(Code::kInvalid, "a " + shorten(kind_of(job), 64) + " has no replicas");
  return *find_kind(kind_of(job))->framework;
}

int64_t rendezvous_port(const Json& job, const Json& pod_template) {
  const Framework& framework = framework_of(job);
  const Json& main = entry(field(pod_template, "spec", "containers"), framework.container);
  return integer(field(entry(field(main, "ports"), framework.port_name), "containerPort"), framework.port);
}

std::vector<Replicas> replicas_of(const Json& job) {
  if (!is_legacy_kind(kind_of(job))) return {};
  const Framework& framework = framework_of(job);
  std::vector<Replicas> all;
  int64_t rank = 0;
  for (const auto& [key, type] : {std::pair("Master", "master"), std::pair("Worker", "worker")}) {
    const Json& given = field(job, "spec", framework.replica_map, key);
    if (!given.is_object()) continue;
    const int64_t count = std::clamp<int64_t>(integer(field(given, "replicas"), 1), 0, INT32_MAX);
    all.push_back({{key, type, count, rank, text_or(field(given, "restartPolicy"), framework.restart_policy)},
                   &field(given, "template")});
    rank += count;
  }
  return all;
}

int64_t total_replicas(const Json& job) {
  const auto all = replicas_of(job);
  return all.empty() ? 0 : all.back().first_rank + all.back().count;
}

bool has_master(const Json& job) {
  return is_legacy_kind(kind_of(job)) && field(job, "spec", framework_of(job).replica_map, "Master").is_object();
}

Json placement_of(const Json& job) {
  Json placement = Json::object();
  for (const Replicas& replicas : replicas_of(job)) {
    Json& parts = placement[replicas.key] =
        pick(field(*replicas.pod_template, "spec"), {"nodeSelector", "tolerations", "schedulingGates"});
    parts.update(pick(field(*replicas.pod_template, "metadata"), {"labels", "annotations"}));
  }
  return placement;
}

Json stand_in_job_set(const Json& job) {
  Json job_set = {{"kind", names::kJobSet},
                  {"metadata", pick(field(job, "metadata"), {"name", "namespace", "uid", "creationTimestamp"})},
                  {"spec", {{"network", {{"enableDNSHostnames", false}}}, {"replicatedJobs", Json::array()}}}};
  for (const Replicas& replicas : replicas_of(job)) {
    Json replicated = {{"name", replicas.type}, {"replicas", replicas.count}};
    mutable_pod_template(replicated) = *replicas.pod_template;
    job_set["spec"]["replicatedJobs"].push_back(std::move(replicated));
  }
  return job_set;
}

}  // namespace trainledger::legacy
