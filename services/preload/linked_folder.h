#pragma once

namespace trainledger::preload {

// A link through a directory of this name stands for a file of the user's that a job must not change.
inline constexpr const char* kLinkedFolder = ".trainledger-folder";

}  // namespace trainledger::preload
