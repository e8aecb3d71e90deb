#pragma once

#include <filesystem>
#include <functional>
#include <string>
#include <vector>

// Files that travel inside a backup, in a table that no store in use has. Their paths are relative to a root.
namespace trainledger::storage {

// A file that has gone meanwhile is left out.
void attach_files(const std::string& backup, const std::filesystem::path& root,
                  const std::vector<std::filesystem::path>& files);

// A backup may come from anywhere, so only the paths that `is_expected` knows are written.
void extract_files(const std::string& backup, const std::filesystem::path& root,
                   const std::function<bool(const std::filesystem::path&)>& is_expected);

void drop_attached_files(const std::string& store);

}  // namespace trainledger::storage
