#include "services/render/recovery.h"

#include <fmt/core.h>
#include "services/codec/objects.h"
#include "services/json/objects.h"
#include "services/model/names.h"
#include "services/render/failure_policy.h"

namespace trainledger::render {
namespace {

// A requirement on a field takes one value.
Json not_on(const std::set<std::string>& nodes) {
  Json requirements = Json::array();
  for (const auto& node : nodes)
    requirements.push_back({{"key", "metadata.name"}, {"operator", "NotIn"}, {"values", Json::array({node})}});
  return requirements;
}

void avoid_nodes(const AttemptPlan& plan, Json& pod) {
  if (!plan.excluded.empty()) {
    // A node may match any one term, so each gets the exclusions.
    Json& terms =
        pod["affinity"]["nodeAffinity"]["requiredDuringSchedulingIgnoredDuringExecution"]["nodeSelectorTerms"];
    if (terms.empty()) terms.push_back(Json::object());
    for (Json& term : terms) {
      for (const Json& requirement : not_on(plan.excluded)) term["matchFields"].push_back(requirement);
    }
  }
  if (!plan.disfavoured.empty()) {
    pod["affinity"]["nodeAffinity"]["preferredDuringSchedulingIgnoredDuringExecution"].push_back(
        {{"weight", 100}, {"preference", {{"matchFields", not_on(plan.disfavoured)}}}});
  }
}

void apply_to_pod(const AttemptPlan& plan, Json& pod) {
  avoid_nodes(plan, pod);
  const Checkpoint checkpoint = plan.checkpoint.value_or(Checkpoint{});
  const std::vector<NamedValue> variables = {
      {names::kAttemptVariable, std::to_string(plan.attempt)},
      {names::kCheckpointVariable, replace_all(checkpoint.path, "$", "$$")},  // Kubernetes would expand $(NAME).
      {names::kCheckpointStepVariable, checkpoint.step ? std::to_string(*checkpoint.step) : ""},
      {names::kUnfencedVariable, join({plan.unfenced.begin(), plan.unfenced.end()}, ",")}};
  for (const char* list : {"initContainers", "containers"}) {
    if (!pod.contains(list)) continue;
    for (Json& container : pod[list]) {
      // They come first, so that the user's own can refer to them. One that the user sets holds while ours is empty.
      Json env = Json::array();
      for (const NamedValue& variable : variables) {
        if (!variable.value.empty() || entry(field(container, "env"), variable.name).is_null()) env.push_back(variable);
      }
      const Json ours = env;
      for (const Json& own : field(container, "env")) {
        if (entry(ours, text(field(own, "name"))).is_null()) env.push_back(own);
      }
      container["env"] = std::move(env);
    }
  }
}

}  // namespace

Manifest with_plan(const Manifest& job_set_or_job, const AttemptPlan& plan) {
  Json object = tree_of(job_set_or_job);
  object["metadata"]["annotations"][names::kPlanAnnotation] = fmt::format("attempt {}", plan.attempt);
  Json& spec = object["spec"];
  if (kind_of(object) == names::kBatchJob) {
    apply_to_pod(plan, spec["template"]["spec"]);
    return codec::object_in<Manifest>(dump(object));
  }
  spec.erase("failurePolicy");
  for (Json& replicated : spec["replicatedJobs"]) {
    Json& job = replicated["template"]["spec"];
    for (const char* key : {"podFailurePolicy", "backoffLimitPerIndex", "maxFailedIndexes"}) job.erase(key);
    job["backoffLimit"] = 0;
    job["template"]["spec"]["restartPolicy"] = "Never";
    apply_to_pod(plan, job["template"]["spec"]);
  }
  // They would go with the JobSet, and take the checkpoints along.
  if (spec.contains("volumeClaimPolicies")) {
    for (Json& policy : spec["volumeClaimPolicies"]) policy["retentionPolicy"] = {{"whenDeleted", "Retain"}};
  }
  return codec::object_in<Manifest>(dump(object));
}

int64_t failures_tolerated(const Manifest& job_set, const Pod& pod) {
  const Json object = tree_of(job_set);
  const Json& job = job_spec(entry(replicated_jobs(object), pod.replicated_job));
  const Json& policy = field(object, "spec", "failurePolicy");
  const auto bounded = [](const Json& count, int64_t fallback) {
    return std::clamp<int64_t>(integer(count, fallback), 0, INT32_MAX);
  };

  const std::string of_pod = pod_failure_action(job, pod);
  if (of_pod == "Ignore") return INT32_MAX;
  const bool fails_job = of_pod != "Count";
  const int64_t within_job = fails_job ? 0
                                       : bounded(field(job, "backoffLimit"),
                                                 bounded(field(job, "backoffLimitPerIndex"), kDefaultBackoffLimit));
  const std::string of_job =
      job_failure_action(policy, pod.replicated_job, {fails_job ? "PodFailurePolicy" : "BackoffLimitExceeded"});
  if (of_job.ends_with("IgnoreMaxRestarts")) return INT32_MAX;
  const int64_t restarts = of_job == "FailJobSet" ? 0 : bounded(field(policy, "maxRestarts"), 0);
  return (within_job + 1) * (restarts + 1) - 1;
}

}  // namespace trainledger::render
