#include "services/kinds/replicas.h"

#include <algorithm>
#include "services/model/names.h"

namespace trainledger::legacy {

std::string controller_of(std::string_view kind) { return lower(kind) + "-controller"; }

int64_t rank_of(bool has_master, std::string_view type, int64_t index) {
  return std::clamp<int64_t>(index, 0, INT32_MAX) + (type == "worker" && has_master ? 1 : 0);
}

StringMap labels_of(std::string_view kind, const std::string& job, std::string_view type) {
  return {{names::kLegacyJobLabel, job},
          {names::kOperatorLabel, controller_of(kind)},
          {names::kReplicaTypeLabel, std::string(type)}};
}

}  // namespace trainledger::legacy
