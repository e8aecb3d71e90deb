#pragma once

#include "services/json/json.h"

namespace trainledger::local {

// Given for every job that asks for GPUs. The caller knows whether it holds.
inline constexpr const char* kNoGpus =
    "no GPU was found on this machine, so the job runs without those that it asks for";

// A sentence for each thing in the JobSet that cannot be honoured when its pods are processes.
std::vector<std::string> unhonoured(const Json& job_set);

}  // namespace trainledger::local
