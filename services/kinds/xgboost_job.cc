#include "services/kinds/legacy.h"

namespace trainledger {
namespace {

void add_xgboost_environment(const Json& job, const legacy::Place& place, Json& env) {
  const auto all = legacy::replicas_of(job);
  legacy::add_variable(env, "MASTER_ADDR", place.host_of("master", 0));
  legacy::add_variable(env, "MASTER_PORT", std::to_string(legacy::rendezvous_port(job, all.at(0))));
  legacy::add_variable(env, "WORLD_SIZE", std::to_string(legacy::total_replicas(job)));
  env.push_back({{"name", "RANK"}, {"valueFrom", place.rank}});
  if (all.size() < 2) return;
  // LightGBM, which this kind also runs, connects every pair of machines.
  std::vector<std::string> workers(all.back().count);
  for (int64_t index = 0; index < all.back().count; ++index) workers[index] = place.host_of("worker", index);
  legacy::add_variable(env, "WORKER_ADDRS", join(workers, ","));
  legacy::add_variable(env, "WORKER_PORT", std::to_string(legacy::rendezvous_port(job, all.back())));
}

constexpr legacy::Framework kXgboost{.replica_map = "xgbReplicaSpecs",
                                     .container = "xgboost",
                                     .port_name = "xgboostjob-port",
                                     .port = 9999,
                                     .restart_policy = "Never",
                                     .ml_policy = "xgboost",
                                     .add_environment = add_xgboost_environment};

}  // namespace

extern const Kind kXgboostJobKind{
    .name = "XGBoostJob", .api_version = names::kLegacyApi, .family = Family::kLegacyJob, .framework = &kXgboost};

}  // namespace trainledger
