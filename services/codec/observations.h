#pragma once

#include "services/json/json.h"
#include "services/model/observation.h"

// From Kubernetes objects to what is kept of them.
namespace trainledger {

// Nothing if the object can have no bearing on a job or study.
std::optional<Observation> observation_of(const Json& object, bool deleted = false);

}  // namespace trainledger
