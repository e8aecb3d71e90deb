#pragma once

#include "services/kubernetes/client.h"

namespace trainledger::kubernetes {

// The operators of kubeflow.org/v1 do not know a JobSet's pods, and would start their own beside them. This stops those
// of every unfinished job, tells `done` of it, and returns once they are gone. Throws while we still manage such jobs.
void hand_back_replicas(Client& client, const std::vector<std::string>& namespaces,
                        const std::function<void(const Json& job)>& done);

}  // namespace trainledger::kubernetes
