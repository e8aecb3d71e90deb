#pragma once

#include <functional>
#include <span>
#include "services/kinds/manifests.h"
#include "services/kinds/replicas.h"
#include "services/model/error.h"
#include "services/model/job_object.h"

// Readers for the jobs of replicas, of kubeflow.org/v1. They fill in the defaults, which are never stored.
namespace trainledger::legacy {

// It points into its job.
struct Replicas : trainledger::Replicas {
  const Json* pod_template;
};

using HostOf = std::function<std::string(const std::string& type, int64_t index)>;

// The pods of one role, and how they find their peers.
struct Place {
  const Replicas& replicas;
  HostOf host_of;
  Json rank;   // The `valueFrom` that tells a pod its rank in the job.
  Json index;  // Likewise, among these replicas.

  // A pod's own host name, for a variable that follows `add_index`.
  std::string own_host;
};

struct Role {
  const char* key;   // In the replica map.
  const char* type;  // In labels and host names.
  bool is_single = false;
};

inline constexpr std::array kMasterAndWorkers = {Role{"Master", "master", true}, Role{"Worker", "worker"}};

// A job's objects, for a kind that has more to add to them.
struct Objects {
  Json& job_set;
  Json& companions;
  HostOf host_of;
  std::string size_suffix;  // For the name of an object that lists the job's pods.
  bool is_gang = false;
};

// What sets one of these kinds apart from the others.
struct Framework {
  const char* replica_map;
  std::span<const Role> roles = kMasterAndWorkers;  // In the order of their ranks. The first that a job has ends it.
  const char* container = nullptr;                  // Without a name, the first container is the main one.
  const char* port_name = nullptr;
  int64_t port = 0;
  const char* restart_policy;
  const char* ml_policy = nullptr;  // Of the runtime that it converts to.
  // Adds what tells a container where its peers are.
  void (*add_environment)(const Json& job, const Place& place, Json& env);
  // The rest are for a kind that needs them. Faults are what its schema cannot say.
  FieldErrors (*find_faults)(const Json& job) = nullptr;
  std::vector<std::string> (*find_warnings)(const Json& job) = nullptr;
  bool (*is_resizable)(const Json& job) = nullptr;
  SuccessRule (*success_of_workers)(const Json& job) = nullptr;
  void (*default_replicas)(const Json& job, Replicas& replicas) = nullptr;
  void (*default_policy)(const Json& job, RunPolicy& policy) = nullptr;
  void (*complete)(const Json& job, const Objects& objects) = nullptr;
};

// Throws for a job of another family.
const Framework& framework_of(const Json& job);

// The number of the framework's port in these replicas' template.
int64_t rendezvous_port(const Json& job, const Replicas& replicas);

inline void add_variable(Json& env, const char* name, const std::string& value) {
  env.push_back({{"name", name}, {"value", value}});
}

// Later variables may then hold kOwnIndex, which each pod's kubelet expands.
inline constexpr const char* kOwnIndex = "$(TRAINLEDGER_REPLICA_INDEX)";
inline constexpr const char* kIndexVariable = "TRAINLEDGER_REPLICA_INDEX";
inline void add_index(Json& env, const Place& place) {
  env.push_back({{"name", kIndexVariable}, {"valueFrom", place.index}});
}

// In the order of their ranks.
std::vector<Replicas> replicas_of(const Json& job);
int64_t total_replicas(const Json& job);
bool has_master(const Json& job);
SuccessRule success_rule(const Json& job);
inline bool is_elastic(const Json& job) { return field(job, "spec", "elasticPolicy").is_object(); }
// The least and the most nodes. One bound alone stands for both, and without any they are the number of pods.
std::pair<int64_t, int64_t> elastic_bounds(const Json& job);
// What is wrong with the bounds of an `elasticPolicy`.
FieldErrors find_elastic_faults(const Json& job);

// The parts of the pod templates that a queue may change while the job is suspended.
Json placement_of(const Json& job);

// A job that the stock operator runs, as the JobSet that would have such pods.
Json stand_in_job_set(const Json& job);

}  // namespace trainledger::legacy
