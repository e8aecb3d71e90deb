#pragma once

#include "services/engine/engine.h"
#include "services/local/directory.h"

// Which local stores this machine may run the jobs of.
namespace trainledger::local {

// The store's own origin, if that is a machine and its data directory came with it; else this machine's.
std::string origin_for(const storage::Store& store, const Path& data_directory);

// From now on the directory vouches for a store of this origin, whatever the machine is called.
void mark_origin(const Path& data_directory, const std::string& origin);

// In a copy of a store, suspends the jobs that may have gone on in the original.
void hold_copied_jobs(engine::Engine& engine, const Directory& directory);

}  // namespace trainledger::local
