#pragma once

#include "services/engine/backend.h"

namespace trainledger::local {

// The API server's part in a study's effects. Returns the UID of the job whose object it changed, if it did.
std::string execute_for_study(const engine::Round& round, const reduce::Study& study, const Effect& effect,
                              engine::Inputs& inputs);

}  // namespace trainledger::local
