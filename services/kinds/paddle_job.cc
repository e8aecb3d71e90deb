#include <fmt/core.h>
#include "services/kinds/legacy.h"

namespace trainledger {
namespace {

void add_paddle_environment(const Json& job, const legacy::Place& place, Json& env) {
  const legacy::Replicas first = legacy::replicas_of(job).at(0);
  legacy::add_variable(env, "PADDLE_JOB_ID", name_of(job));
  legacy::add_variable(env, "PADDLE_NNODES", std::to_string(legacy::total_replicas(job)));
  legacy::add_variable(env, "PADDLE_MASTER",
                       fmt::format("{}:{}", place.host_of(first.type, 0), legacy::rendezvous_port(job, first)));
  // The launcher that finds its own POD_IP in PADDLE_MASTER is the one that serves the others.
  legacy::add_index(env, place);
  legacy::add_variable(env, "POD_IP", place.own_host);
  if (legacy::has_master(job))
    legacy::add_variable(env, place.replicas.first_rank == 0 ? "PADDLE_SERVER_NUM" : "PADDLE_TRAINER_NUM", "1");
}

FieldErrors find_paddle_faults(const Json& job) {
  if (legacy::replicas_of(job).empty()) return {{"spec.paddleReplicaSpecs", "needs a Master or a Worker"}};
  return legacy::find_elastic_faults(job);
}

// Its Masters are parameter servers.
constexpr std::array kPaddleRoles = {legacy::Role{"Master", "master"}, legacy::Role{"Worker", "worker"}};

constexpr legacy::Framework kPaddle{.replica_map = "paddleReplicaSpecs",
                                    .roles = kPaddleRoles,
                                    .container = "paddle",
                                    .port_name = "master",
                                    .port = 36543,
                                    .restart_policy = "OnFailure",
                                    .add_environment = add_paddle_environment,
                                    .find_faults = find_paddle_faults,
                                    .is_resizable = legacy::is_elastic};

}  // namespace

extern const Kind kPaddleJobKind{
    .name = "PaddleJob", .api_version = names::kLegacyApi, .family = Family::kLegacyJob, .framework = &kPaddle};

}  // namespace trainledger
