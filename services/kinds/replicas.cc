#include "services/kinds/replicas.h"

#include "services/model/names.h"

namespace trainledger::legacy {

std::string controller_of(std::string_view kind) { return lower(kind) + "-controller"; }

StringMap labels_of(std::string_view kind, const std::string& job, std::string_view type) {
  return {{names::kLegacyJobLabel, job},
          {names::kOperatorLabel, controller_of(kind)},
          {names::kReplicaTypeLabel, std::string(type)}};
}

}  // namespace trainledger::legacy
