#include "services/model/object.h"

#include <fmt/core.h>
#include "services/model/names.h"

namespace trainledger {

bool agree(const Conditions& ours, const Conditions& theirs) {
  const auto words = [](const Condition& one) { return std::tie(one.type, one.status, one.reason, one.message); };
  return std::ranges::equal(ours, theirs, {}, words, words);
}

std::string progress_audience(std::string_view ns, std::string_view name) {
  return fmt::format("{}/namespaces/{}/trainjobs/{}/status", names::kTrainerApi, ns, name);
}

}  // namespace trainledger
