#pragma once

#include "services/model/sample.h"

namespace trainledger::output {

// A sample with nothing but the checkpoint that the line says is saved, or is being saved.
std::optional<Sample> checkpoint_in(std::string_view line);
// And not only of a model or a state, which may be an export.
bool speaks_of_checkpoints(std::string_view line);

}  // namespace trainledger::output
