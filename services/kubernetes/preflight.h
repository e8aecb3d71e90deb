#pragma once

#include "services/kubernetes/client.h"

namespace trainledger::kubernetes {

// What a takeover of these namespaces (none is all) would meet. It only reads.
// {"blockers": [...], "jobs": [...]} are about TrainJobs; "otherKinds" lists what taking those over would disturb.
Json preflight(Client& client, const std::vector<std::string>& namespaces);

}  // namespace trainledger::kubernetes
