#pragma once

#include "services/json/json.h"

// What a shell hands down besides its variables: {umask, niceness, openFiles, cpus}.
namespace trainledger::system {

Json own_process_limits();

// As far as this process may. What is not given stays as it is.
void adopt_process_limits(const Json& limits);

}  // namespace trainledger::system
