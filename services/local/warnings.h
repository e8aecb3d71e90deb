#pragma once

#include "services/json/json.h"

namespace trainledger::local {

// A sentence for each thing in the JobSet that cannot be honoured when its pods are processes.
std::vector<std::string> unhonoured(const Json& job_set);

}  // namespace trainledger::local
