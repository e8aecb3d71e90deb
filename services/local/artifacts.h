#pragma once

#include "services/engine/platform.h"
#include "services/local/directory.h"

// The files that a job's pods have written. Those in its output directory and in its first rank's working directory
// have their own paths; those of another rank begin with its directory's name. Links are not followed.
namespace trainledger::local {

std::vector<engine::Artifact> artifacts_of(const Directory& directory, const reduce::Job& job, size_t limit);

std::function<std::string()> read_artifact(const Directory& directory, const reduce::Job& job, const std::string& path);

}  // namespace trainledger::local
