#pragma once

#include "services/local/directory.h"
#include "services/local/supervisor.h"
#include "services/reduce/job.h"

namespace trainledger::local {

// What this machine offers its pods.
struct Machine {
  Directory directory;
  std::string service_url;
  std::string launch_directory;  // Where the service was started.
  int64_t cpu_millis = 0;        // The budget that jobs share.
  int64_t memory_bytes = 0;
  std::string authority_file;  // If `service_url` needs TLS.
  std::string store_url;       // Of PostgreSQL. No pod inherits it, or its password.
  std::string store_password;
  std::vector<std::string> gpus;  // As CUDA_VISIBLE_DEVICES names them.
  bool is_on_demand = false;

  // Those that a job with this launcher may be given.
  std::vector<std::string> gpus_for(const Json& launcher) const;
};

// A trial has its study's.
inline const std::string& launcher_uid(const reduce::Job& job) {
  const std::string& study = job.object.label(names::kStudyLabel);
  return study.empty() ? job.uid : study;
}

// One container of a pod, and all that its settings may refer to.
struct ContainerContext {
  const Machine& machine;
  const std::map<std::string, Json>& resources;
  const reduce::Job& job;
  const reduce::PodRecord& record;
  const Json& pod_template;
  const Json& container;
  Json launcher = machine.directory.launcher(launcher_uid(job));

  // The values of a ConfigMap or Secret; none if it is missing and `optional`, else that throws NotFound.
  StringMap values_of(const char* kind, const std::string& name, bool optional) const;
  // The value of a `fieldRef` or `resourceFieldRef`.
  std::string downward_value(const Json& source) const;
};

Json pod_template_of(const reduce::Job& job, const Pod& pod);

// Makes the directories of the container's volumes, and returns them by mount path.
StringMap prepare_volumes(const ContainerContext& context);

// Removes what a pod that has ended must not leave behind: its volumes, with their Secrets and token.
void remove_volumes(const Directory& directory, const std::string& pod_uid);

// This machine's ports for those that the JobSet declares. They are chosen once for each attempt.
std::map<int64_t, int64_t> ports_for(const ContainerContext& context);

// The command, environment and working directory. Throws if something that they refer to is missing.
Launch prepare_launch(const ContainerContext& context);

}  // namespace trainledger::local
