#include "services/kubernetes/kinds.h"

#include <fmt/core.h>

#include "services/codec/observations.h"
#include "services/kinds/legacy.h"
#include "services/model/names.h"
#include "services/model/strings.h"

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

namespace {

std::vector<WatchedKind> list_watched_kinds() {
  static const StringMap kOfJobSets = {{"labelSelector", names::kJobSetNameLabel}};
  static const StringMap kOfTrials = {
      {"labelSelector", fmt::format("{},!{}", names::kTrialLabel, names::kJobSetNameLabel)}};
  const auto legacy_kinds = kinds_where(is_legacy_kind);
  std::vector<std::string> controllers(legacy_kinds.size());
  std::ranges::transform(legacy_kinds, controllers.begin(), legacy::controller_of);
  controllers.emplace_back(names::kMpiOperator);
  std::ranges::sort(controllers);
  const StringMap of_replicas = {{"labelSelector", fmt::format("{} in ({}),!{}", names::kOperatorLabel,
                                                               join(controllers, ","), names::kJobSetNameLabel)}};
  std::vector<WatchedKind> kinds = {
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
      {.kind = names::kJobSet, .api_versions = {names::kJobSetApi}, .essential = true, .needed_for = legacy_kinds},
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
       .selectors = of_replicas,
       .alias = names::kReplicaPod,
       .needed_for = legacy_kinds},
      {.kind = names::kWorkload, .api_versions = {"kueue.x-k8s.io/v1beta2", "kueue.x-k8s.io/v1beta1"}},
      {.kind = names::kEvent, .api_versions = {"v1"}, .selectors = {{"fieldSelector", "type=Warning"}}},
  };
  for (const auto& kind : legacy_kinds)
    kinds.insert(std::ranges::find(kinds, names::kJobSet, &WatchedKind::kind),
                 {.kind = kind, .api_versions = find_kind(kind)->api_versions(), .needed_for = {kind}});
  return kinds;
}

}  // namespace

std::string served_version(Client& client, const std::string& kind, const std::stop_token& stop) {
  const Kind* found = find_kind(kind);
  if (found == nullptr || found->other_api_version == nullptr) return api_version_of(kind);
  const Json resources = client.find(fmt::format("/apis/{}", found->api_version), stop);
  return entry(field(resources, "resources"), found->plural()).is_null() ? found->other_api_version
                                                                         : found->api_version;
}

const std::vector<WatchedKind>& watched_kinds() {
  static const std::vector<WatchedKind> kKinds = list_watched_kinds();
  return kKinds;
}

}  // namespace trainledger::kubernetes
