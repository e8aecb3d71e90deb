#pragma once

#include "services/model/measure.h"
#include "services/model/observation.h"

// From Kubernetes objects to what is kept of them.
namespace trainledger {

// Nothing if the object can have no bearing on a job or study.
std::optional<Observation> observation_of(const Json& object, bool deleted = false);

// Nothing if the job has no rule, or one that cannot be read.
std::optional<MeasureRule> measure_rule_of(const Json& job);

}  // namespace trainledger
