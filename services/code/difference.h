#pragma once

#include "services/code/unpack.h"

namespace trainledger::code {

// A unified diff from one snapshot to another, of at most about 1 MiB. It reads only the pieces that differ.
std::string difference(const std::string& from, const std::string& to, const PartSource& source);

// What git had not committed when the snapshot was taken.
std::string uncommitted_in(const std::string& digest, const PartSource& source);

}  // namespace trainledger::code
