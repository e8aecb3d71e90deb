#include <fmt/core.h>

#include "services/json/quantity.h"
#include "services/render/frameworks.h"
#include "services/render/merge.h"

namespace trainledger::render {
namespace {

constexpr const char* kLauncher = names::kMpiLauncher;
constexpr const char* kWorkers = "node";
constexpr const char* kHostfileVariable = "OMPI_MCA_orte_default_hostfile";
constexpr const char* kFullNamesVariable = "OMPI_MCA_orte_keep_fqdn_hostnames";
constexpr const char* kSlotsVariable = "OMPI_MCA_orte_set_default_slots";
constexpr const char* kSshVariable = "OMPI_MCA_plm_rsh_args";

Json file(const char* key, const char* path, int mode) { return {{"key", key}, {"path", path}, {"mode", mode}}; }

void mount(Json& replicated, Json volume, const std::string& path) {
  if (Json* container = Draft::container(&replicated, names::kTrainerContainer)) {
    upsert((*container)["volumeMounts"], {{"name", volume["name"]}, {"mountPath", path}}, "mountPath");
  }
  upsert(mutable_pod_template(replicated)["spec"]["volumes"], std::move(volume));
}

int64_t slots_of(Draft& draft) {
  const int64_t of_policy = integer(field(draft.policy("mpi"), "numProcPerNode"), 1);
  int64_t gpus = 0;
  for (const Json* container :
       {Draft::container(draft.replicated_job(kWorkers), names::kTrainerContainer), draft.trainer_container()}) {
    if (container != nullptr) gpus = std::max(gpus, requested_gpus(field(*container, "resources")).count);
  }
  return integer(field(draft.trainer, "numProcPerNode"), of_policy == 1 && gpus > 1 ? gpus : of_policy);
}

// The job's node count is that of the workers, also where the launcher is the trainer.
void count_pods(Draft& draft, bool launcher_trains) {
  const Json& asked = field(draft.trainer, "numNodes");
  const int64_t nodes = integer(asked, integer(field(draft.runtime, "spec", "mlPolicy", "numNodes"), 1));
  Json* launcher = draft.replicated_job(kLauncher);
  Json* workers = draft.replicated_job(kWorkers);
  if (launcher_trains && nodes > 1 && (launcher == nullptr || workers == nullptr)) {
    draft.errors.push_back(
        {"spec.trainer.numNodes", "must be 1, because the runtime lacks a replicated job named launcher or node"});
  }
  if (launcher != nullptr && role_of(*launcher) == names::kTrainerRole) Draft::set_pod_count(*launcher, 1);
  if (workers != nullptr && (!asked.is_null() || nodes > 1))
    Draft::set_pod_count(*workers, launcher_trains ? std::max<int64_t>(nodes - 1, 1) : nodes);
}

std::string hostfile(const Draft& draft, bool launcher_trains, int64_t slots) {
  std::string lines;
  for (const Json& replicated : replicated_jobs(draft.job_set)) {
    const std::string& name = text(field(replicated, "name"));
    if (name != kWorkers && (name != kLauncher || !launcher_trains)) continue;
    for (int64_t pod = 0; pod < pod_count(replicated); ++pod) {
      const int64_t size = parallelism_of(replicated);
      lines += fmt::format("{}.{} slots={}\n", pod_hostname(draft.job_set, name, pod / size, pod % size),
                           subdomain_of(draft.job_set), slots);
    }
  }
  return lines;
}

}  // namespace

void apply_mpi(Draft& draft) {
  draft.reserve_env({kHostfileVariable, kFullNamesVariable, kSlotsVariable, kSshVariable}, "MPI");
  const Json& policy = draft.policy("mpi");
  const bool launcher_trains = flag(field(policy, "runLauncherAsNode"));
  count_pods(draft, launcher_trains);
  if (Json* worker = Draft::container(draft.replicated_job(kWorkers), names::kTrainerContainer);
      worker != nullptr && launcher_trains) {
    merge_env(*worker, field(draft.trainer, "env"));
    draft.merge_resources(*worker);
  }
  const int64_t slots = slots_of(draft);

  const std::string secret = name_of(draft.job) + "-mpi-ssh-auth";
  const std::string config_map = name_of(draft.job) + "-mpi-hostfile" + draft.size_suffix;
  const Json keys = Json::array({file("ssh-privatekey", "id_rsa", 0640), file("ssh-publickey", "id_rsa.pub", 0644),
                                 file("ssh-publickey", "authorized_keys", 0644)});
  for (const char* name : {kWorkers, kLauncher}) {
    if (Json* replicated = draft.replicated_job(name)) {
      mount(*replicated,
            {{"name", names::kMpiKeysVolume},
             {"secret", {{"secretName", secret}, {"defaultMode", 0400}, {"items", keys}}}},
            text_or(field(policy, "sshAuthMountPath"), "/root/.ssh"));
    }
  }
  if (Json* launcher = draft.replicated_job(kLauncher)) {
    mount(*launcher,
          {{"name", names::kMpiHostfileVolume},
           {"configMap", {{"name", config_map}, {"items", Json::array({file("hostfile", "hostfile", 0444)})}}}},
          names::kMpiDirectory);
    if (Json* container = Draft::container(launcher, names::kTrainerContainer)) {
      set_env(*container, kHostfileVariable, "/etc/mpi/hostfile");
      set_env(*container, kFullNamesVariable, "true");
      set_env(*container, kSlotsVariable, std::to_string(slots));
      set_env(*container, kSshVariable, "-o ConnectionAttempts=10");
    }
  }
  draft.add_object("v1", names::kConfigMap, config_map)["data"]["hostfile"] = hostfile(draft, launcher_trains, slots);
  // Its keys are made when it is created, outside the core and the log.
  draft.add_object("v1", names::kSecret, secret).update({{"type", "kubernetes.io/ssh-auth"}, {"immutable", true}});
}

}  // namespace trainledger::render
