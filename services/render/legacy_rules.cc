#include <fmt/core.h>

#include <set>

#include "services/model/strings.h"
#include "services/render/comparable.h"
#include "services/render/legacy.h"
#include "services/render/rules.h"
#include "services/render/schema.h"

namespace trainledger::render {
namespace {

std::string path_of(const Json& job, const legacy::Replicas& replicas) {
  return fmt::format("spec.{}.{}", legacy::framework_of(job).replica_map, replicas.key);
}

void check_replicas(const Json& job, const legacy::Replicas& replicas, Rules& rules) {
  const std::string path = path_of(job, replicas);
  const legacy::Framework& framework = legacy::framework_of(job);
  const Json& given = field(job, "spec", framework.replica_map, replicas.key, "replicas");
  if (kind_of(job) == names::kPyTorchJob && replicas.key == std::string_view("Master")) {
    rules.require(given == 1, path + ".replicas", "must be given, and be 1");
  } else if (std::ranges::find(framework.roles, replicas.key, &legacy::Role::key)->is_single) {
    rules.require(replicas.count == 1, path + ".replicas", "must be 1");
  } else {
    rules.require(replicas.count > 0, path + ".replicas", "must be at least 1");
  }
  rules.pod_limit(replicas.count, path + ".replicas");
  // A parameter server never ends by itself, so for it this is the same as OnFailure.
  rules.require(replicas.restart_policy != "Always" || replicas.key == std::string_view("PS"), path + ".restartPolicy",
                "Always is not supported, because such a pod never ends; use OnFailure");
  const Json& pod = field(*replicas.pod_template, "spec");
  const Json& containers = field(pod, "containers");
  rules.require(entry(containers, replicas.main_container).is_object(), path + ".template.spec.containers",
                fmt::format("needs a container named \"{}\"", replicas.main_container));
  for (size_t i = 0; i < containers.size(); ++i)
    rules.require(!text(field(containers[i], "image")).empty(),
                  fmt::format("{}.template.spec.containers[{}].image", path, i), "is required");
  rules.containers(pod, path + ".template.spec");
}

// A typed client that writes a job back leaves these out, and gives a missing divisor as "0".
void drop_zero_values(Json& value) {
  if (!value.is_structured()) return;
  for (Json& part : value) drop_zero_values(part);
  if (!value.is_object()) return;
  std::erase_if(value.get_ref<Json::object_t&>(), [](const auto& item) {
    const Json& part = item.second;
    return part.empty() || part == false || part == 0 || (part.is_string() && text(part).empty()) ||
           (item.first == "divisor" && part == "0");
  });
}

bool is_resizable(const Json& job) {
  const auto test = legacy::framework_of(job).is_resizable;
  return test != nullptr && test(job);
}

void check_new_size(const Json& job, Rules& rules) {
  const std::string path = fmt::format("spec.{}.Worker.replicas", legacy::framework_of(job).replica_map);
  const int64_t pods = legacy::total_replicas(job);
  const int64_t workers = integer(field(job, "spec", legacy::framework_of(job).replica_map, "Worker", "replicas"), 1);
  rules.require(workers > 0, path, "must be at least 1; suspend the job to stop its pods");
  rules.pod_limit(workers, path);
  const auto [least, most] = legacy::elastic_bounds(job);
  rules.require(pods >= least && workers <= most, path,
                fmt::format("must stay within the {} to {} of elasticPolicy", least, most));
}

// All that cannot change: the spec without its pods' placement and most of its run policy.
Json fixed_parts(const Json& job) {
  const legacy::Framework& framework = legacy::framework_of(job);
  Json fixed = field(job, "spec");
  if (!fixed.is_object()) return nullptr;
  for (const char* key : {"runPolicy", "cleanPodPolicy", framework.replica_map}) fixed.erase(key);
  for (const legacy::Replicas& replicas : legacy::replicas_of(job)) {
    Json pod = field(*replicas.pod_template, "spec");
    for (const char* key : {"nodeSelector", "tolerations", "schedulingGates"}) {
      if (pod.is_object()) pod.erase(key);
    }
    const bool may_change = is_resizable(job) && replicas.key == std::string_view("Worker");
    fixed[framework.replica_map][replicas.key] = {
        {"replicas", may_change ? 0 : replicas.count},
        {"restartPolicy", replicas.restart_policy == "Replace" ? "Never" : replicas.restart_policy},
        {"template", {{"spec", pod}}}};
  }
  fixed["runPolicy"]["managedBy"] = is_run_elsewhere(job);
  fixed["runPolicy"]["schedulingPolicy"] = field(run_policy(job), "schedulingPolicy");
  drop_zero_values(fixed);
  return comparable(std::move(fixed));
}

// The API server adds it to a v1 job at any write through v2beta1, such as Kueue's.
Json with_mpi_default(Json job) {
  if (kind_of(job) == names::kMpiJob) job["spec"].emplace("mpiImplementation", "OpenMPI");
  return job;
}

}  // namespace

void admit_legacy_job(Json& job) {
  job["spec"]["runPolicy"].emplace("suspend", false);
  Rules rules;
  rules.dns_label(name_of(job), "metadata.name", /*letter_first=*/true);
  for (const legacy::Replicas& replicas : legacy::replicas_of(job)) check_replicas(job, replicas, rules);
  if (const auto find_faults = legacy::framework_of(job).find_faults) {
    for (const FieldError& fault : find_faults(job)) rules.require(false, fault.field, fault.message);
  }
  rules.finish();
  render_legacy_job(job);
}

void validate_legacy_update(const Json& before, const Json& after, bool idle) {
  Rules rules;
  Json changed = Json::object();
  for (const auto& item : run_policy(after).items()) {
    if (item.value() != field(run_policy(before), item.key())) changed[item.key()] = item.value();
  }
  for (const FieldError& error : check_schema(changed, "RunPolicy"))
    rules.require(false, "spec.runPolicy." + error.field, error.message);
  for (const Json& difference :
       differences(fixed_parts(with_mpi_default(before)), fixed_parts(with_mpi_default(after)), "spec")) {
    rules.require(false, text(field(difference, "path")),
                  "cannot be changed; delete the job, which keeps its history, and apply it again");
  }
  if (is_resizable(after) && legacy::total_replicas(before) != legacy::total_replicas(after))
    check_new_size(after, rules);
  if (!differences(legacy::placement_of(before), legacy::placement_of(after)).empty()) {
    const std::string path = fmt::format("spec.{}", legacy::framework_of(after).replica_map);
    rules.require(is_suspended(before) || is_suspended(after), path,
                  "the pods' metadata and placement can be changed only while the job is suspended");
    rules.require(!is_suspended(before) || is_suspended(after) || idle, path,
                  "cannot be changed on resuming until the job's pods have stopped");
  }
  rules.finish();
}

std::vector<std::string> legacy_warnings(const Json& job, const Options& options) {
  std::set<std::string> warnings;
  if (const auto find_warnings = legacy::framework_of(job).find_warnings) {
    for (std::string& warning : find_warnings(job)) warnings.insert(std::move(warning));
  }
  if (!field(job, "spec", "elasticPolicy", "metrics").empty())
    warnings.insert("elasticPolicy.metrics has no effect: point a HorizontalPodAutoscaler of your own at the job");
  if (options.gang_scheduler.empty() && !field(run_policy(job), "schedulingPolicy").empty())
    warnings.insert("runPolicy.schedulingPolicy has no effect, because the service has no --gang-scheduler");
  for (const legacy::Replicas& replicas : legacy::replicas_of(job)) {
    const Json injected = legacy_environment(job, {replicas, [](const std::string& type, int64_t) { return type; }});
    for (const Json& container : field(*replicas.pod_template, "spec", "containers")) {
      for (const Json& variable : field(container, "env")) {
        const std::string& name = text(field(variable, "name"));
        if (name != "PYTHONUNBUFFERED" && !entry(injected, name).is_null())
          warnings.insert(fmt::format("the value given for {} is replaced by the job's own", name));
      }
    }
  }
  return {warnings.begin(), warnings.end()};
}

}  // namespace trainledger::render
