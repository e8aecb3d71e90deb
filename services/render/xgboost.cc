#include "services/json/quantity.h"
#include "services/render/frameworks.h"

namespace trainledger::render {

void apply_xgboost(Draft& draft) {
  draft.reserve_env({"DMLC_TRACKER_URI", "DMLC_TRACKER_PORT", "DMLC_TASK_ID", "DMLC_NUM_WORKER"}, "XGBoost");
  const int64_t workers_per_node = std::max<int64_t>(requested_gpus(draft.trainer_resources()).count, 1);
  Json& container = *draft.trainer_container();
  merge_env(container, field(draft.trainer, "env"));
  set_env(container, "DMLC_TRACKER_URI", draft.first_host());
  set_env(container, "DMLC_TRACKER_PORT", std::to_string(kRendezvousPort));
  set_env_to_pod_index(container, "DMLC_TASK_ID");
  set_env(container, "DMLC_NUM_WORKER", std::to_string(draft.nodes() * workers_per_node));
  draft.open_rendezvous_port();
}

}  // namespace trainledger::render
