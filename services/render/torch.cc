#include <fmt/core.h>

#include "services/json/quantity.h"
#include "services/render/frameworks.h"

namespace trainledger::render {
namespace {

std::string processes_per_node(Draft& draft) {
  if (const int64_t given = integer(field(draft.trainer, "numProcPerNode")); given > 0) return std::to_string(given);
  if (requested_gpus(draft.trainer_resources()).count > 0) return "auto";
  return std::to_string(std::max<int64_t>(1, whole_units(requested(draft.trainer_resources(), "cpu"))));
}

}  // namespace

void apply_torch(Draft& draft) {
  draft.reserve_env({"PET_NNODES", "PET_NPROC_PER_NODE", "PET_NODE_RANK", "PET_MASTER_ADDR", "PET_MASTER_PORT"},
                    "Torch");
  const std::string processes = processes_per_node(draft);
  const bool torchtune = is_torchtune(draft);
  if (torchtune) apply_torchtune(draft, processes);
  const auto set_rendezvous = [&](Json& container, bool with_master) {
    set_env(container, "PET_NNODES", std::to_string(draft.nodes()));
    set_env(container, "PET_NPROC_PER_NODE", processes);
    set_env_to_pod_index(container, "PET_NODE_RANK");
    if (!with_master) return;
    set_env(container, "PET_MASTER_ADDR", draft.first_host());
    set_env(container, "PET_MASTER_PORT", std::to_string(kRendezvousPort));
  };
  merge_env(*draft.trainer_container(), field(draft.trainer, "env"));
  set_rendezvous(*draft.trainer_container(), !torchtune);
  draft.open_rendezvous_port();

  for (const Json& target : field(draft.policy("torch"), "envInjection", "targets")) {
    const std::string& job_name = text(field(target, "jobName"));
    for (const Json& name : field(target, "containerNames")) {
      if (Json* container = Draft::container(draft.replicated_job(job_name), text(name))) {
        set_rendezvous(*container, true);
      } else {
        draft.errors.push_back(
            {"spec.runtimeRef",
             fmt::format("the runtime's envInjection names container \"{}\" of job \"{}\", which it lacks", text(name),
                         job_name)});
      }
    }
  }
}

}  // namespace trainledger::render
