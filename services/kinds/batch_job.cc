#include "services/kinds/manifests.h"

namespace trainledger {

extern const Kind kExperimentKind;

// It is here only as an Experiment's trial, and shows no more than the Experiment does.
extern const Kind kBatchJobKind{names::kBatchJob, names::kBatchApi, Family::kBatchJob, &kExperimentKind};

Json as_job_set(const Json& batch_job) {
  Json replicated = {{"name", names::kTrainerContainer}};
  replicated["template"]["metadata"]["labels"][names::kRoleLabel] = names::kTrainerRole;
  replicated["template"]["spec"] = field(batch_job, "spec");
  Json job_set = {{"kind", names::kJobSet},
                  {"metadata", pick(field(batch_job, "metadata"), {"name", "namespace", "uid", "creationTimestamp"})},
                  {"spec",
                   {{"suspend", is_suspended(batch_job)},
                    {"network", {{"enableDNSHostnames", false}}},
                    {"replicatedJobs", Json::array({std::move(replicated)})}}}};
  for (const auto& [type, state] : {std::pair("Complete", "Completed"), std::pair("Failed", "Failed")}) {
    Json ending = condition(batch_job, type);
    if (ending.is_null()) continue;
    ending["type"] = state;
    job_set["status"] = {{"terminalState", state}, {"conditions", Json::array({std::move(ending)})}};
  }
  return job_set;
}

}  // namespace trainledger
