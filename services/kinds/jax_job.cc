#include "services/kinds/legacy.h"

namespace trainledger {
namespace {

void add_jax_environment(const Json& job, const legacy::Place& place, Json& env) {
  legacy::add_variable(env, "COORDINATOR_ADDRESS", place.host_of("worker", 0));
  legacy::add_variable(env, "COORDINATOR_PORT", std::to_string(legacy::rendezvous_port(job, place.replicas)));
  legacy::add_variable(env, "NUM_PROCESSES", std::to_string(legacy::total_replicas(job)));
  env.push_back({{"name", "PROCESS_ID"}, {"valueFrom", place.rank}});
}

constexpr legacy::Framework kJax{.replica_map = "jaxReplicaSpecs",
                                 .container = "jax",
                                 .port_name = "jaxjob-port",
                                 .port = 6666,
                                 .restart_policy = "Never",
                                 .ml_policy = "jax",
                                 .add_environment = add_jax_environment};

}  // namespace

extern const Kind kJaxJobKind{
    .name = names::kJaxJob, .api_version = names::kLegacyApi, .family = Family::kLegacyJob, .framework = &kJax};

}  // namespace trainledger
