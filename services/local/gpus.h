#pragma once

#include <optional>
#include <set>

#include "services/reduce/job.h"

// A GPU is known by its name in CUDA_VISIBLE_DEVICES.
namespace trainledger::local {

using Devices = std::vector<std::string>;

// As CUDA reads that variable: up to the first entry that is empty or negative.
Devices devices_named(std::string_view visible);

// `count` of them if it is given; else those of CUDA_VISIBLE_DEVICES, else one for each of the driver's device files.
Devices find_gpus(std::optional<int64_t> count);

// By pod UID; nothing while too few of `pool` are free. Pods that need more than all of it get all of it, and share.
std::optional<std::map<std::string, Devices>> assign_gpus(const std::vector<const Pod*>& pods, const Devices& pool,
                                                          const std::set<std::string>& taken);

}  // namespace trainledger::local
