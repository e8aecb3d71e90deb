#pragma once

#include "services/cli/client.h"

namespace trainledger::cli {

// Says on stderr what a job that has ended has written, and where that is.
void tell_of_artifacts(const Client& client, const Json& job);

}  // namespace trainledger::cli
