#pragma once

#include "services/reduce/troubles.h"

namespace trainledger::reduce {

// Whether a job that has this symptom is tried again, when, and at whose cost.
RecoveryDecision decision_for(const Job& job, const Symptom& symptom, Millis now);

// The step that its last attempt reached.
std::optional<int64_t> step_reached(const Job& job);

}  // namespace trainledger::reduce
