#pragma once

#include <string>

// The libraries of services/preload, as paths for $LD_PRELOAD that last as long as this process. Each may be asked for
// once, and is empty if it cannot be had.
namespace trainledger::local {

std::string loopback_library();
std::string copy_on_write_library();
std::string katib_library();

}  // namespace trainledger::local
