#pragma once

#include "services/json/json.h"
#include "services/system/files.h"

namespace trainledger::local {

// Unpacks a job's snapshot into `directory`, and links what the snapshot left out to the folder that it was taken of.
// A linked file is copied when the job writes to it. What it writes in a linked directory reaches the folder, so a
// `private` copy has directories of its own, and links only their files.
// `given` is the `code` of a Launch.
void make_working_copy(const Json& given, const system::Path& directory);

}  // namespace trainledger::local
