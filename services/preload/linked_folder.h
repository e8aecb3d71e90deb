#pragma once

namespace trainledger::preload {

// A link through a directory of this name stands for a file of the user's that a job must not change.
inline constexpr const char* kLinkedFolder = ".trainledger-folder";

// Set for a trial or a rerun: the folder that it should not write to.
inline constexpr const char* kSharedFolderVariable = "TRAINLEDGER_SHARED_FOLDER";

}  // namespace trainledger::preload
