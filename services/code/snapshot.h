#pragma once

#include <map>

#include "services/code/archive.h"
#include "services/system/files.h"

namespace trainledger::code {

struct Snapshot {
  std::string digest;  // Of its root.
  std::string root;
  std::string commit;
  std::map<std::string, std::string> parts;  // By digest.
  std::vector<std::string> left_out;         // Files and whole directories.
  std::vector<std::string> notes;            // Of those that the user would have expected in it, with the reason.
};

// `script` is taken even if git ignores it. Throws TooLarge, naming what is largest, for a folder past the limits.
Snapshot take_snapshot(const system::Path& folder, const std::string& script = "");

}  // namespace trainledger::code
