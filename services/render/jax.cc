#include <fmt/core.h>

#include "services/render/frameworks.h"

namespace trainledger::render {

void apply_jax(Draft& draft) {
  draft.reserve_env({"JAX_NUM_PROCESSES", "JAX_PROCESS_ID", "JAX_COORDINATOR_ADDRESS"}, "JAX");
  Json& container = *draft.trainer_container();
  set_env(container, "JAX_NUM_PROCESSES", std::to_string(draft.nodes()));
  set_env_to_pod_index(container, "JAX_PROCESS_ID");
  set_env(container, "JAX_COORDINATOR_ADDRESS", fmt::format("{}:{}", draft.first_host(), kRendezvousPort));
  draft.open_rendezvous_port();
}

}  // namespace trainledger::render
