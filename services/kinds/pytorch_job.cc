#include <fmt/core.h>
#include "services/kinds/legacy.h"
#include "services/model/strings.h"

namespace trainledger {
namespace {

void add_elastic(const Json& job, const legacy::Replicas& workers, const std::string& host, Json& env) {
  const Json& elastic = field(job, "spec", "elasticPolicy");
  const auto [least, most] = legacy::elastic_bounds(job);
  legacy::add_variable(env, "PET_NNODES", fmt::format("{}:{}", least, most));
  legacy::add_variable(env, "PET_RDZV_ENDPOINT",
                       fmt::format("{}:{}", text_or(field(elastic, "rdzvHost"), host),
                                   integer(field(elastic, "rdzvPort"), legacy::rendezvous_port(job, workers))));
  legacy::add_variable(env, "PET_RDZV_BACKEND", text_or(field(elastic, "rdzvBackend"), "c10d"));
  if (elastic.contains("rdzvId")) legacy::add_variable(env, "PET_RDZV_ID", text(elastic["rdzvId"]));
  if (elastic.contains("maxRestarts")) legacy::add_variable(env, "PET_MAX_RESTARTS", dump(elastic["maxRestarts"]));
  std::vector<std::string> settings;
  for (const Json& setting : field(elastic, "rdzvConf"))
    settings.push_back(text(field(setting, "key")) + "=" + text(field(setting, "value")));
  if (!settings.empty()) legacy::add_variable(env, "PET_RDZV_CONF", join(settings, ","));
  if (flag(field(elastic, "standalone"))) legacy::add_variable(env, "PET_STANDALONE", "");
}

void add_torch_environment(const Json& job, const legacy::Place& place, Json& env) {
  const auto all = legacy::replicas_of(job);
  const int64_t total = legacy::total_replicas(job);
  const std::string port = std::to_string(legacy::rendezvous_port(job, all.at(0)));
  const std::string processes = text_or(field(job, "spec", "nprocPerNode"), "auto");
  if (legacy::has_master(job)) {
    for (const char* name : {"MASTER_ADDR", "PET_MASTER_ADDR"})
      legacy::add_variable(env, name, place.host_of("master", 0));
    for (const char* name : {"MASTER_PORT", "PET_MASTER_PORT"}) legacy::add_variable(env, name, port);
    legacy::add_variable(env, "WORLD_SIZE", std::to_string(total * parse_integer(processes).value_or(1)));
    for (const char* name : {"RANK", "PET_NODE_RANK"}) env.push_back({{"name", name}, {"valueFrom", place.rank}});
  }
  const Json& deprecated = field(job, "spec", "elasticPolicy", "nProcPerNode");
  legacy::add_variable(env, "PET_NPROC_PER_NODE", deprecated.is_null() ? processes : dump(deprecated));
  if (legacy::is_elastic(job)) {
    add_elastic(job, all.back(), place.host_of("worker", 0), env);
  } else {
    legacy::add_variable(env, "PET_NNODES", std::to_string(total));
  }
}

FieldErrors find_torch_faults(const Json& job) {
  const Json& spec = field(job, "spec");
  FieldErrors faults = legacy::find_elastic_faults(job);
  const auto require = [&](bool holds, const char* path, const char* message) {
    if (!holds) faults.push_back({path, message});
  };
  require(!field(spec, "pytorchReplicaSpecs").empty(), "spec.pytorchReplicaSpecs", "needs a Master or a Worker");
  const std::string processes = text_or(field(spec, "nprocPerNode"), "auto");
  const int64_t count = parse_integer(processes).value_or(0);
  require((count > 0 && count <= INT32_MAX) || processes == "auto" || processes == "cpu" || processes == "gpu",
          "spec.nprocPerNode", "must be auto, cpu, gpu or a positive whole number");
  const Json& elastic = field(spec, "elasticPolicy");
  require(!elastic.contains("nProcPerNode") || !spec.contains("nprocPerNode"), "spec.elasticPolicy.nProcPerNode",
          "cannot be combined with spec.nprocPerNode, which replaces it");
  return faults;
}

std::vector<std::string> find_torch_warnings(const Json& job) {
  std::vector<std::string> warnings;
  const Json& elastic = field(job, "spec", "elasticPolicy");
  if (elastic.contains("nProcPerNode"))
    warnings.emplace_back("elasticPolicy.nProcPerNode is deprecated; use spec.nprocPerNode");
  const int64_t pods = legacy::total_replicas(job);
  if (const int64_t most = legacy::elastic_bounds(job).second; most < pods) {
    warnings.push_back(fmt::format("elasticPolicy lets {} nodes train, so {} of the job's {} pods{} will be left out",
                                   most, pods - most, pods, legacy::has_master(job) ? ", its Master counted," : ""));
  }
  return warnings;
}

SuccessRule success_of_torch_workers(const Json& job) {
  return legacy::is_elastic(job) ? SuccessRule::kAny : SuccessRule::kAll;
}

constexpr legacy::Framework kPyTorch{.replica_map = "pytorchReplicaSpecs",
                                     .container = "pytorch",
                                     .port_name = "pytorchjob-port",
                                     .port = 23456,
                                     .restart_policy = "OnFailure",
                                     .ml_policy = "torch",
                                     .add_environment = add_torch_environment,
                                     .find_faults = find_torch_faults,
                                     .find_warnings = find_torch_warnings,
                                     .is_resizable = legacy::is_elastic,
                                     .success_of_workers = success_of_torch_workers};

}  // namespace

extern const Kind kPyTorchJobKind{
    .name = names::kPyTorchJob, .api_version = names::kLegacyApi, .family = Family::kLegacyJob, .framework = &kPyTorch};

}  // namespace trainledger
