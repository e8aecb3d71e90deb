#include <fmt/core.h>
#include "services/kinds/legacy.h"
#include "services/model/strings.h"

namespace trainledger {
namespace {

void add_elastic(const Json& job, const legacy::Replicas& workers, const std::string& host, Json& env) {
  const Json& elastic = field(job, "spec", "elasticPolicy");
  const int64_t least =
      integer(field(elastic, "minReplicas"), integer(field(elastic, "maxReplicas"), legacy::total_replicas(job)));
  legacy::add_variable(env, "PET_NNODES", fmt::format("{}:{}", least, integer(field(elastic, "maxReplicas"), least)));
  legacy::add_variable(
      env, "PET_RDZV_ENDPOINT",
      fmt::format("{}:{}", text_or(field(elastic, "rdzvHost"), host),
                  integer(field(elastic, "rdzvPort"), legacy::rendezvous_port(job, *workers.pod_template))));
  legacy::add_variable(env, "PET_RDZV_BACKEND", text_or(field(elastic, "rdzvBackend"), "c10d"));
  if (elastic.contains("rdzvId")) legacy::add_variable(env, "PET_RDZV_ID", text(elastic["rdzvId"]));
  if (elastic.contains("maxRestarts")) legacy::add_variable(env, "PET_MAX_RESTARTS", dump(elastic["maxRestarts"]));
  std::vector<std::string> settings;
  for (const Json& setting : field(elastic, "rdzvConf"))
    settings.push_back(text(field(setting, "key")) + "=" + text(field(setting, "value")));
  if (!settings.empty()) legacy::add_variable(env, "PET_RDZV_CONF", join(settings, ","));
  if (flag(field(elastic, "standalone"))) legacy::add_variable(env, "PET_STANDALONE", "");
}

void add_torch_environment(const Json& job, const legacy::Hosts& hosts, const Json& rank, Json& env) {
  const auto all = legacy::replicas_of(job);
  const int64_t total = legacy::total_replicas(job);
  const std::string port = std::to_string(legacy::rendezvous_port(job, *all.at(0).pod_template));
  const std::string processes = text_or(field(job, "spec", "nprocPerNode"), "auto");
  if (legacy::has_master(job)) {
    for (const char* name : {"MASTER_ADDR", "PET_MASTER_ADDR"}) legacy::add_variable(env, name, hosts.first);
    for (const char* name : {"MASTER_PORT", "PET_MASTER_PORT"}) legacy::add_variable(env, name, port);
    legacy::add_variable(env, "WORLD_SIZE", std::to_string(total * parse_integer(processes).value_or(1)));
    for (const char* name : {"RANK", "PET_NODE_RANK"}) env.push_back({{"name", name}, {"valueFrom", rank}});
  }
  const Json& deprecated = field(job, "spec", "elasticPolicy", "nProcPerNode");
  legacy::add_variable(env, "PET_NPROC_PER_NODE", deprecated.is_null() ? processes : dump(deprecated));
  if (legacy::is_elastic(job)) {
    add_elastic(job, all.back(), hosts.first_worker, env);
  } else {
    legacy::add_variable(env, "PET_NNODES", std::to_string(total));
  }
}

FieldErrors find_torch_faults(const Json& job) {
  const Json& spec = field(job, "spec");
  FieldErrors faults;
  const auto require = [&](bool holds, const char* path, const char* message) {
    if (!holds) faults.push_back({path, message});
  };
  require(!field(spec, "pytorchReplicaSpecs").empty(), "spec.pytorchReplicaSpecs", "needs a Master or a Worker");
  const std::string processes = text_or(field(spec, "nprocPerNode"), "auto");
  const int64_t count = parse_integer(processes).value_or(0);
  require((count > 0 && count <= INT32_MAX) || processes == "auto" || processes == "cpu" || processes == "gpu",
          "spec.nprocPerNode", "must be auto, cpu, gpu or a positive whole number");
  const Json& elastic = field(spec, "elasticPolicy");
  if (elastic.is_null()) return faults;
  require(!field(spec, "pytorchReplicaSpecs", "Worker").is_null(), "spec.pytorchReplicaSpecs.Worker",
          "is required with elasticPolicy");
  require(!elastic.contains("nProcPerNode") || !spec.contains("nprocPerNode"), "spec.elasticPolicy.nProcPerNode",
          "cannot be combined with spec.nprocPerNode, which replaces it");
  require(integer(field(elastic, "minReplicas")) <= integer(field(elastic, "maxReplicas"), INT64_MAX),
          "spec.elasticPolicy.minReplicas", "must not be above maxReplicas");
  return faults;
}

constexpr legacy::Framework kPyTorch{.replica_map = "pytorchReplicaSpecs",
                                     .container = "pytorch",
                                     .port_name = "pytorchjob-port",
                                     .port = 23456,
                                     .restart_policy = "OnFailure",
                                     .ml_policy = "torch",
                                     .add_environment = add_torch_environment,
                                     .find_faults = find_torch_faults};

}  // namespace

extern const Kind kPyTorchJobKind{
    .name = names::kPyTorchJob, .api_version = names::kLegacyApi, .family = Family::kLegacyJob, .framework = &kPyTorch};

}  // namespace trainledger
