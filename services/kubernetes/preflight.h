#pragma once

#include "services/kubernetes/client.h"

namespace trainledger::kubernetes {

// What a takeover of these namespaces (none is all) would meet: {"blockers": [...], "jobs": [...]}. It only reads.
Json preflight(Client& client, const std::vector<std::string>& namespaces);

}  // namespace trainledger::kubernetes
