#pragma once

#include "services/cli/client.h"
#include "services/code/snapshot.h"

// What travels from the user's folder and shell to a service.
namespace trainledger::cli {

// Sends the parts that the service lacks.
void upload(const Client& client, const std::string& ns, const code::Snapshot& snapshot);

// If one of these names a snapshot that is this folder's, as the manifest of a dry run does, that is uploaded.
std::optional<code::Snapshot> upload_named_code(const Client& client, const std::vector<render::Document>& documents);

// This directory and environment, for jobs on this machine.
Json launch_here(const std::optional<code::Snapshot>& snapshot = std::nullopt);

// Which of `python` and `python3` that environment has.
std::string local_python();

}  // namespace trainledger::cli
