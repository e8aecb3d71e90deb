#include "services/kubernetes/kinds.h"

#include <fmt/core.h>

#include "services/model/names.h"

namespace trainledger::kubernetes {

HttpRequest WatchedKind::request(const std::string& api_version, const std::string& ns, StringMap query) const {
  const bool watch = query.contains("watch");
  query.insert(selectors.begin(), selectors.end());
  HttpRequest built{.target = path_of(api_version, kind, ns) + system::query_string(query)};
  if (metadata_only) {
    built.headers["Accept"] = fmt::format(
        "application/json;as=PartialObjectMetadata{};g=meta.k8s.io;v=v1,application/json", watch ? "" : "List");
  }
  return built;
}

std::optional<Observation> WatchedKind::observe(Json& object, const std::string& api_version, bool deleted) const {
  if (!object.is_object()) return std::nullopt;
  object["kind"] = kind;
  object["apiVersion"] = api_version;
  return observation_of(object, deleted);
}

const std::vector<WatchedKind>& watched_kinds() {
  static const StringMap kOfJobSets = {{"labelSelector", names::kJobSetNameLabel}};
  static const StringMap kOfTrials = {
      {"labelSelector", fmt::format("{},!{}", names::kTrialLabel, names::kJobSetNameLabel)}};
  static const StringMap kOfReplicas = {
      {"labelSelector", fmt::format("{} in (jaxjob-controller,pytorchjob-controller),!{}", names::kOperatorLabel,
                                    names::kJobSetNameLabel)}};
  static const std::vector<WatchedKind> kKinds = {
      {.kind = names::kClusterRuntime, .api_versions = {names::kTrainerApi}, .namespaced = false},
      {.kind = names::kRuntime, .api_versions = {names::kTrainerApi}},
      {.kind = names::kNode, .api_versions = {"v1"}, .namespaced = false, .resumable = false},
      {.kind = names::kService, .api_versions = {"v1"}, .resumable = false},
      {.kind = names::kOptimizationJob, .api_versions = {names::kTrainerApi}, .needed_for = {names::kOptimizationJob}},
      {.kind = names::kExperiment, .api_versions = {names::kKatibApi}, .needed_for = {names::kExperiment}},
      {.kind = names::kTrial, .api_versions = {names::kKatibApi}, .needed_for = {names::kExperiment}},
      {.kind = names::kTrainJob,
       .api_versions = {names::kTrainerApi},
       .essential = true,
       .needed_for = {names::kOptimizationJob}},
      {.kind = names::kPyTorchJob, .api_versions = {names::kLegacyApi}, .needed_for = {names::kPyTorchJob}},
      {.kind = names::kJaxJob, .api_versions = {names::kLegacyApi}, .needed_for = {names::kJaxJob}},
      {.kind = names::kJobSet,
       .api_versions = {names::kJobSetApi},
       .essential = true,
       .needed_for = {names::kPyTorchJob, names::kJaxJob}},
      {.kind = names::kBatchJob, .api_versions = {"batch/v1"}, .metadata_only = true, .selectors = kOfJobSets},
      {.kind = names::kPod, .api_versions = {"v1"}, .essential = true, .selectors = kOfJobSets},
      {.kind = names::kBatchJob,
       .api_versions = {names::kBatchApi},
       .selectors = kOfTrials,
       .alias = names::kTrialJob,
       .needed_for = {names::kExperiment}},
      {.kind = names::kPod,
       .api_versions = {"v1"},
       .selectors = kOfTrials,
       .alias = names::kTrialPod,
       .needed_for = {names::kExperiment}},
      {.kind = names::kPod,
       .api_versions = {"v1"},
       .selectors = kOfReplicas,
       .alias = names::kReplicaPod,
       .needed_for = {names::kPyTorchJob, names::kJaxJob}},
      {.kind = names::kWorkload, .api_versions = {"kueue.x-k8s.io/v1beta2", "kueue.x-k8s.io/v1beta1"}},
      {.kind = names::kEvent, .api_versions = {"v1"}, .selectors = {{"fieldSelector", "type=Warning"}}},
  };
  return kKinds;
}

}  // namespace trainledger::kubernetes
