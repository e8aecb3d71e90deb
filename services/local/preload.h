#pragma once

#include <string>

namespace trainledger::local {

// A path for $LD_PRELOAD of the library in services/preload, which lasts as long as this process. Empty on failure.
std::string loopback_library();

}  // namespace trainledger::local
