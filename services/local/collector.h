#pragma once

#include "services/local/container_setup.h"
#include "services/local/rewriter.h"

namespace trainledger::local {

// Whether this pod has a sidecar that takes reports for Katib's database.
bool takes_katib_reports(const Json& pod_spec);

// Runs a collector's sidecar as this program, and leads the pod's other containers to its port.
void connect_collector(const ContainerContext& context, const Rewriter& rewriter, Launch& launch);

}  // namespace trainledger::local
