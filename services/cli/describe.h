#pragma once

#include "services/cli/client.h"

namespace trainledger::cli {

// The post-mortem of a failed job: first rank, class, node and last output. Empty for any other job.
std::string describe_failure(const Client& client, const Json& job);

}  // namespace trainledger::cli
