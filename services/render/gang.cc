#include <set>

#include "services/json/quantity.h"
#include "services/render/frameworks.h"

namespace trainledger::render {
namespace {

// For a TrainJob only what is written as a request counts, as for the stock controller.
Json without_limits(Json pod) {
  for (const char* list : {"initContainers", "containers"}) {
    for (Json& container : pod[list]) container["resources"] = pick(field(container, "resources"), {"requests"});
  }
  return pod;
}

// The job's pods, up to `most`, and the sum of their requests.
Json minimum_of(Draft& draft, int64_t most) {
  int64_t members = 0;
  std::map<std::string, int64_t> totals;
  for (const Json& replicated : replicated_jobs(draft.job_set)) {
    const Json pod = is_legacy_kind(kind_of(draft.job)) ? pod_spec(replicated) : without_limits(pod_spec(replicated));
    std::set<std::string> resources;
    for (const char* list : {"initContainers", "containers"}) {
      for (const Json& container : field(pod, list)) {
        for (const char* side : {"requests", "limits"}) {
          for (const auto& amount : field(container, "resources", side).items()) resources.insert(amount.key());
        }
      }
    }
    const int64_t count = std::min(pod_count(replicated), most - members);
    members += count;
    for (const auto& name : resources) {
      int64_t amount = 0;
      if (__builtin_mul_overflow(requested_by_pod(pod, name), count, &amount) ||
          __builtin_add_overflow(totals[name], amount, &totals[name])) {
        draft.errors.push_back(
            {"spec.trainer.resourcesPerNode", "the pods' requests for " + name + " are too large to add up"});
      }
    }
  }
  Json minimum = {{"minMember", members}};
  for (const auto& [name, millis] : totals)
    minimum["minResources"][name] =
        format_quantity(millis, /*binary=*/name != "cpu" && name.find('/') == std::string::npos);
  return minimum;
}

void mark_pods(Draft& draft, const char* part, const char* key) {
  for (Json& replicated : draft.job_set["spec"]["replicatedJobs"])
    mutable_pod_template(replicated)["metadata"][part][key] = name_of(draft.job);
}

}  // namespace

void apply_gang_policy(Draft& draft, int64_t members) {
  const Json& policy = field(draft.runtime, "spec", "podGroupPolicy");
  if (const Json& coscheduling = field(policy, "coscheduling"); !coscheduling.is_null()) {
    mark_pods(draft, "labels", "scheduling.x-k8s.io/pod-group");
    Json spec = minimum_of(draft, members);
    spec["scheduleTimeoutSeconds"] = integer(field(coscheduling, "scheduleTimeoutSeconds"), 60);
    draft.add_object("scheduling.x-k8s.io/v1alpha1", names::kPodGroup, name_of(draft.job))["spec"] = std::move(spec);
  } else if (const Json& volcano = field(policy, "volcano"); !volcano.is_null()) {
    mark_pods(draft, "annotations", "scheduling.k8s.io/group-name");
    Json spec = minimum_of(draft, members);
    if (const Json& queue = field(draft.job_set, "metadata", "annotations", "scheduling.volcano.sh/queue-name");
        !queue.is_null()) {
      if (text(queue).empty())
        draft.errors.push_back(
            {"spec.runtimePatches", "the annotation scheduling.volcano.sh/queue-name must not be empty"});
      spec["queue"] = queue;
    }
    for (const Json& replicated : replicated_jobs(draft.job_set))
      spec.update(pick(pod_spec(replicated), {"priorityClassName"}));
    if (const Json& topology = field(volcano, "networkTopology"); !topology.is_null()) {
      spec["networkTopology"] = {{"mode", text_or(field(topology, "mode"), "hard")},
                                 {"highestTierAllowed", integer(field(topology, "highestTierAllowed"), 1)}};
    }
    draft.add_object("scheduling.volcano.sh/v1beta1", names::kPodGroup, name_of(draft.job))["spec"] = std::move(spec);
  }
}

}  // namespace trainledger::render
