#include <fmt/core.h>
#include "services/kinds/legacy.h"

namespace trainledger {
namespace {

bool has_dynamic_workers(const Json& job) { return flag(field(job, "spec", "enableDynamicWorker")); }

void add_tf_config(const Json& job, const legacy::Place& place, Json& env) {
  if (legacy::total_replicas(job) < 2) return;
  Json cluster = Json::object();
  for (const legacy::Replicas& replicas : legacy::replicas_of(job)) {
    const int64_t port = legacy::rendezvous_port(job, replicas);
    for (int64_t index = 0; index < replicas.count; ++index)
      cluster[replicas.type].push_back(fmt::format("{}:{}", place.host_of(replicas.type, index), port));
  }
  const std::string type = place.replicas.type;
  const std::string own = fmt::format("{}:{}", place.own_host, legacy::rendezvous_port(job, place.replicas));
  // A dynamic Worker knows only itself and the parameter servers.
  if (has_dynamic_workers(job) && type == "worker") cluster["worker"] = {{legacy::kOwnIndex, own}};
  legacy::add_index(env, place);
  legacy::add_variable(env, "TF_CONFIG",
                       fmt::format(R"({{"cluster":{},"task":{{"type":"{}","index":{}}},"environment":"cloud"}})",
                                   dump(cluster), type, legacy::kOwnIndex));
}

FieldErrors find_tf_faults(const Json& job) {
  const Json& given = field(job, "spec", "tfReplicaSpecs");
  if (given.contains("Chief") && given.contains("Master"))
    return {{"spec.tfReplicaSpecs", "may have a Chief or a Master, but not both"}};
  if (!given.contains("Chief") && !given.contains("Master") && !given.contains("Worker"))
    return {{"spec.tfReplicaSpecs", "needs a Chief, a Master or a Worker, whose end is the job's"}};
  return {};
}

SuccessRule success_of_tf_workers(const Json& job) {
  return field(job, "spec", "successPolicy") == "AllWorkers" ? SuccessRule::kAll : SuccessRule::kFirst;
}

// The job outlives a dynamic Worker's failure.
void default_tf_replicas(const Json& job, legacy::Replicas& replicas) {
  if (has_dynamic_workers(job) && replicas.type == std::string_view("worker")) replicas.restart_policy = "OnFailure";
}

constexpr std::array kTfRoles = {legacy::Role{"Chief", "chief", true}, legacy::Role{"Master", "master", true},
                                 legacy::Role{"Worker", "worker"}, legacy::Role{"PS", "ps"},
                                 legacy::Role{"Evaluator", "evaluator"}};

constexpr legacy::Framework kTensorFlow{.replica_map = "tfReplicaSpecs",
                                        .roles = kTfRoles,
                                        .container = "tensorflow",
                                        .port_name = "tfjob-port",
                                        .port = 2222,
                                        .restart_policy = "Never",
                                        .add_environment = add_tf_config,
                                        .find_faults = find_tf_faults,
                                        .is_resizable = has_dynamic_workers,
                                        .success_of_workers = success_of_tf_workers,
                                        .default_replicas = default_tf_replicas};

}  // namespace

extern const Kind kTfJobKind{
    .name = "TFJob", .api_version = names::kLegacyApi, .family = Family::kLegacyJob, .framework = &kTensorFlow};

}  // namespace trainledger
