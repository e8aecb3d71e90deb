#pragma once

#include "services/json/json.h"
#include "services/system/files.h"

namespace trainledger::local {

// Unpacks a job's snapshot into `directory`, and adds what that left out of its folder: a small file as a copy, and
// anything else as a link. What a job writes in a linked directory reaches the folder, so a `private` working copy has
// directories of its own where it can. `given` is the `code` of a Launch.
void make_working_copy(const Json& given, const system::Path& directory);

// The folder's directories that a working copy links to.
std::vector<std::string> linked_directories(const Json& given, const system::Path& directory);

}  // namespace trainledger::local
