#pragma once

#include "services/json/objects.h"
#include "services/model/error.h"

namespace trainledger::render {

inline constexpr int kRendezvousPort = 29500;

// A job's objects while they are being rendered: what a framework reads and changes.
struct Draft {
  const Json& job;
  const Json& runtime;
  Json job_set;
  Json other_objects = Json::array();
  FieldErrors errors;

  // The job's `spec.trainer`. Frameworks may change the command before it is applied.
  Json trainer;
  std::string size_suffix;  // As in `Options`.

  const Json& policy(std::string_view framework) const { return field(runtime, "spec", "mlPolicy", framework); }

  // These give nullptr where the runtime has no such part.
  Json* replicated_job(std::string_view name);
  Json* job_with_role(std::string_view role);
  Json* trainer_container();
  static Json* container(Json* replicated, std::string_view name);

  static void set_pod_count(Json& replicated, int64_t count);
  // Puts the job's `resourcesPerNode` over the container's, key by key.
  void merge_resources(Json& container) const;
  // Adds an object beside the JobSet, and returns it to be filled in.
  Json& add_object(const char* api_version, const char* kind, const std::string& name);

  // For a runtime that has a trainer container.
  int64_t nodes() const;
  const Json& trainer_resources();
  std::string first_host() const;
  void open_rendezvous_port();

  // Refuses the job if its `trainer.env` sets one of these.
  void reserve_env(std::initializer_list<std::string_view> variables, std::string_view framework);
};

void set_env(Json& container, std::string_view name, std::string_view value);
void set_env_to_pod_index(Json& container, std::string_view name);
void merge_env(Json& container, const Json& env);

}  // namespace trainledger::render
