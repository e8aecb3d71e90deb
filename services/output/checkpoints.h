#pragma once

#include "services/model/sample.h"

namespace trainledger::output {

// A sample with nothing but the checkpoint that the line says is saved, or is being saved.
std::optional<Sample> checkpoint_in(std::string_view line);

}  // namespace trainledger::output
