#pragma once

#include "services/kinds/manifests.h"
#include "services/kinds/replicas.h"
#include "services/model/error.h"
#include "services/model/job_object.h"

// Readers for the kinds of kubeflow.org/v1. They fill in the defaults, which are never stored.
namespace trainledger::legacy {

// Where a job's pods are found by name.
struct Hosts {
  std::string first;         // Rank 0.
  std::string first_worker;  // Where an elastic job meets.
};

// What sets one of these kinds apart from the others.
struct Framework {
  const char* replica_map;
  const char* container;
  const char* port_name;
  int64_t port;
  const char* restart_policy;
  const char* ml_policy;  // Of the runtime that it converts to.
  // Adds what tells a container where its peers are. `rank` is the `valueFrom` that tells a pod its rank.
  void (*add_environment)(const Json& job, const Hosts& hosts, const Json& rank, Json& env);
  // What its schema cannot say, if there is any.
  FieldErrors (*find_faults)(const Json& job) = nullptr;
};

// Throws for a job of another family.
const Framework& framework_of(const Json& job);

// The number of the framework's port in this template.
int64_t rendezvous_port(const Json& job, const Json& pod_template);

inline void add_variable(Json& env, const char* name, const std::string& value) {
  env.push_back({{"name", name}, {"value", value}});
}

// It points into its job.
struct Replicas : trainledger::Replicas {
  const Json* pod_template;
};

// The Master comes first.
std::vector<Replicas> replicas_of(const Json& job);
int64_t total_replicas(const Json& job);
bool has_master(const Json& job);
inline bool is_elastic(const Json& job) { return field(job, "spec", "elasticPolicy").is_object(); }

// The parts of the pod templates that a queue may change while the job is suspended.
Json placement_of(const Json& job);

// A job that the stock operator runs, as the JobSet that would have such pods.
Json stand_in_job_set(const Json& job);

}  // namespace trainledger::legacy
