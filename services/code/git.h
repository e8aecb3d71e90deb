#pragma once

#include <functional>
#include <memory>

#include "services/system/files.h"

struct git_repository;
struct git_index;

// All that is asked of libgit2.
namespace trainledger::code {

// A folder as git sees it. Outside a repository its .gitignore files count all the same.
class Checkout {
 public:
  explicit Checkout(const system::Path& folder);
  Checkout(const Checkout&) = delete;
  Checkout& operator=(const Checkout&) = delete;
  ~Checkout();

  // `path` starts at the folder. What is tracked is not ignored, nor is a directory above it.
  bool ignores(const std::string& path, bool is_directory) const;
  // Empty if there is none.
  std::string commit() const;
  // The changes since that commit to the folder's tracked files, as far as `may_show` allows, up to about `limit`
  // bytes.
  std::string uncommitted(const std::function<bool(const std::string& path)>& may_show, size_t limit) const;

 private:
  std::shared_ptr<git_repository> repository_;
  std::shared_ptr<git_index> index_;
  std::string prefix_;    // The folder within the repository, with a slash unless it is the top.
  system::Path scratch_;  // The empty repository that stands in for a missing one.
};

// As `git diff` writes it. A side is null where there is no such file.
std::string unified_diff(const std::string& path, const std::string_view* before, const std::string_view* after);

}  // namespace trainledger::code
