#include "services/kinds/legacy.h"

#include <algorithm>
#include "services/json/utf8.h"
#include "services/model/strings.h"

namespace trainledger {

Json::json_pointer size_path(std::string_view kind) {
  if (!is_legacy_kind(kind)) return Json::json_pointer("/spec/trainer/numNodes");
  return Json::json_pointer("/spec") / find_kind(kind)->framework->replica_map / "Worker" / "replicas";
}

}  // namespace trainledger

namespace trainledger::legacy {

const Framework& framework_of(const Json& job) {
  if (!is_legacy_kind(kind_of(job))) throw Error(Code::kInvalid, "a " + shorten(kind_of(job), 64) + " has no replicas");
  return *find_kind(kind_of(job))->framework;
}

int64_t rendezvous_port(const Json& job, const Replicas& replicas) {
  const Framework& framework = framework_of(job);
  const Json& main = entry(field(*replicas.pod_template, "spec", "containers"), replicas.main_container);
  return integer(field(entry(field(main, "ports"), framework.port_name), "containerPort"), framework.port);
}

std::vector<Replicas> replicas_of(const Json& job) {
  if (!is_legacy_kind(kind_of(job))) return {};
  const Framework& framework = framework_of(job);
  std::vector<Replicas> all;
  int64_t rank = 0;
  for (const Role& role : framework.roles) {
    const Json& given = field(job, "spec", framework.replica_map, role.key);
    if (!given.is_object()) continue;
    Replicas replicas{{role.key, role.type, std::clamp<int64_t>(integer(field(given, "replicas"), 1), 0, INT32_MAX),
                       rank, text_or(field(given, "restartPolicy"), framework.restart_policy)},
                      &field(given, "template")};
    const Json& containers = field(given, "template", "spec", "containers");
    if (framework.container != nullptr) {
      replicas.main_container = framework.container;
    } else if (containers.is_array() && !containers.empty()) {
      replicas.main_container = text(field(containers.front(), "name"));
    }
    if (framework.default_replicas != nullptr) framework.default_replicas(job, replicas);
    rank += replicas.count;
    if (replicas.count > 0 || all.empty()) all.push_back(std::move(replicas));
  }
  return all;
}

int64_t total_replicas(const Json& job) {
  const auto all = replicas_of(job);
  return all.empty() ? 0 : all.back().first_rank + all.back().count;
}

bool has_master(const Json& job) {
  const auto all = replicas_of(job);
  return !all.empty() && all.front().type != std::string_view("worker");
}

SuccessRule success_rule(const Json& job) {
  if (has_master(job)) return SuccessRule::kAll;
  const auto of_workers = framework_of(job).success_of_workers;
  return of_workers != nullptr ? of_workers(job) : SuccessRule::kAll;
}

std::pair<int64_t, int64_t> elastic_bounds(const Json& job) {
  const Json& elastic = field(job, "spec", "elasticPolicy");
  const int64_t least =
      integer(field(elastic, "minReplicas"), integer(field(elastic, "maxReplicas"), total_replicas(job)));
  return {least, integer(field(elastic, "maxReplicas"), least)};
}

FieldErrors find_elastic_faults(const Json& job) {
  if (!is_elastic(job)) return {};
  const Json& elastic = field(job, "spec", "elasticPolicy");
  const std::string map = framework_of(job).replica_map;
  FieldErrors faults;
  if (field(job, "spec", map, "Worker").is_null())
    faults.push_back({"spec." + map + ".Worker", "is required with elasticPolicy"});
  if (integer(field(elastic, "minReplicas")) > integer(field(elastic, "maxReplicas"), INT64_MAX))
    faults.push_back({"spec.elasticPolicy.minReplicas", "must not be above maxReplicas"});
  return faults;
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
