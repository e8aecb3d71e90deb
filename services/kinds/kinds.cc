#include "services/kinds/kinds.h"

#include <algorithm>
#include "services/model/strings.h"

namespace trainledger {

extern const Kind kTrainJobKind, kBatchJobKind, kExperimentKind, kOptimizationJobKind, kPyTorchJobKind, kJaxJobKind,
    kTfJobKind, kXgboostJobKind, kPaddleJobKind, kMpiJobKind;

const std::vector<const Kind*>& all_kinds() {
  static const std::vector<const Kind*> kKinds = {
      &kTrainJobKind, &kBatchJobKind, &kExperimentKind, &kOptimizationJobKind, &kPyTorchJobKind,
      &kJaxJobKind,   &kTfJobKind,    &kXgboostJobKind, &kPaddleJobKind,       &kMpiJobKind};
  return kKinds;
}

std::vector<std::string> Kind::api_versions() const {
  if (other_api_version == nullptr) return {api_version};
  return {api_version, other_api_version};
}

std::string Kind::group() const { return std::string(split(api_version, '/').front()); }

std::string Kind::plural() const { return lower(name) + "s"; }

const Kind* find_kind(std::string_view name) {
  const auto found = std::ranges::find(all_kinds(), name, &Kind::name);
  return found == all_kinds().end() ? nullptr : *found;
}

std::vector<std::string> kinds_where(bool (*test)(std::string_view)) {
  std::vector<std::string> passed;
  for (const Kind* kind : all_kinds()) {
    if (test(kind->name)) passed.emplace_back(kind->name);
  }
  return passed;
}

bool is_of_family(std::string_view kind, Family family) {
  return std::ranges::any_of(all_kinds(), [&](const Kind* one) { return one->family == family && one->name == kind; });
}

const char* api_version_of(std::string_view kind) {
  if (const Kind* found = find_kind(kind)) return found->api_version;
  if (kind == names::kTrial) return names::kKatibApi;
  return kind.ends_with(names::kRuntime) ? names::kTrainerApi : "v1";
}

}  // namespace trainledger
