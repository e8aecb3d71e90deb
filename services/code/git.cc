#include "services/code/git.h"

#include <git2.h>

#include "services/model/error.h"
#include "services/model/strings.h"
#include "services/system/crypto.h"

namespace trainledger::code {
namespace {

void start_library() { [[maybe_unused]] static const int kStarted = git_libgit2_init(); }

[[noreturn]] void raise_git_error() {
  const git_error* error = git_error_last();
  throw Error(Code::kUnavailable, std::string("git: ") + (error != nullptr ? error->message : "an unknown error"));
}

// Null if `make` fails.
template <class T, class... Parameters, class... Arguments>
std::shared_ptr<T> made(void (*release)(T*), int (*make)(T**, Parameters...), Arguments... arguments) {
  T* object = nullptr;
  return make(&object, arguments...) == 0 ? std::shared_ptr<T>(object, release) : nullptr;
}

std::string text_in(const std::shared_ptr<git_patch>& patch) {
  git_buf buffer{};
  if (!patch || git_patch_to_buf(&buffer, patch.get()) != 0) return "";
  std::string text(buffer.ptr, buffer.size);
  git_buf_dispose(&buffer);
  return text;
}

// libgit2 drops a plain "!name" unless it undoes a rule of the same file, where git lets it undo those above too.
bool is_taken_back(const system::Path& top, const system::Path& path, bool is_directory) {
  for (system::Path above = path.parent_path(); !above.empty(); above = above.parent_path()) {
    const std::string rules = system::read_file(top / above / ".gitignore").value_or(""),
                      within = path.lexically_relative(above);
    for (std::string_view rule : split(rules, '\n')) {
      rule = trim(rule);
      if (is_directory && rule.ends_with('/')) rule.remove_suffix(1);
      if (rule == "!" + within || rule == "!/" + within || rule == "!" + path.filename().native()) return true;
    }
  }
  return false;
}

}  // namespace

Checkout::Checkout(const system::Path& folder) {
  start_library();
  repository_ = made(git_repository_free, git_repository_open_ext, folder.c_str(), 0U, nullptr);
  if (const char* top = repository_ ? git_repository_workdir(repository_.get()) : nullptr) {
    index_ = made(git_index_free, git_repository_index, repository_.get());
    const std::string within = folder.lexically_relative(std::filesystem::canonical(top));
    // A folder that its repository ignores is no part of that.
    if (within == "." || (!within.starts_with("..") && !ignores(within, /*is_directory=*/true))) {
      prefix_ = within == "." ? "" : within + "/";
      return;
    }
  }
  index_.reset();
  scratch_ = std::filesystem::temp_directory_path() / ("trainledger-" + system::random_hex(8));
  repository_ = made(git_repository_free, git_repository_init, scratch_.c_str(), 1U);
  if (!repository_ || git_repository_set_workdir(repository_.get(), folder.c_str(), 0) != 0) raise_git_error();
}

Checkout::~Checkout() {
  std::error_code ignored;
  if (!scratch_.empty()) std::filesystem::remove_all(scratch_, ignored);
}

bool Checkout::ignores(const std::string& path, bool is_directory) const {
  const std::string whole = prefix_ + path;
  if (index_ && (git_index_find(nullptr, index_.get(), whole.c_str()) == 0 ||
                 (is_directory && git_index_find_prefix(nullptr, index_.get(), (whole + "/").c_str()) == 0)))
    return false;
  int ignored = 0;
  if (git_ignore_path_is_ignored(&ignored, repository_.get(), whole.c_str()) != 0) raise_git_error();
  return ignored != 0 && !is_taken_back(git_repository_workdir(repository_.get()), whole, is_directory);
}

std::string Checkout::commit() const {
  git_oid id{};
  return git_reference_name_to_id(&id, repository_.get(), "HEAD") == 0 ? git_oid_tostr_s(&id) : "";
}

std::string Checkout::uncommitted(const std::function<bool(const std::string&)>& may_show, size_t limit) const {
  const auto head = made(git_object_free, git_revparse_single, repository_.get(), "HEAD^{tree}");
  if (!head) return "";
  git_diff_options options = GIT_DIFF_OPTIONS_INIT;
  options.max_size = static_cast<git_off_t>(limit);
  options.ignore_submodules = GIT_SUBMODULE_IGNORE_DIRTY;
  const auto diff = made(git_diff_free, git_diff_tree_to_workdir_with_index, repository_.get(),
                         reinterpret_cast<git_tree*>(head.get()), &options);
  std::string text;
  for (size_t i = 0; diff && i < git_diff_num_deltas(diff.get()); ++i) {
    const std::string path = git_diff_get_delta(diff.get(), i)->new_file.path;
    if (!path.starts_with(prefix_) || !may_show(path.substr(prefix_.size()))) continue;
    const std::string change = text_in(made(git_patch_free, git_patch_from_diff, diff.get(), i));
    if (text.size() + change.size() > limit) return text + "The other changes are too long to be kept as a diff.\n";
    text += change;
  }
  return text;
}

std::string unified_diff(const std::string& path, const std::string_view* before, const std::string_view* after) {
  start_library();
  const auto bytes = [](const std::string_view* side) -> const void* {
    return side != nullptr ? side->data() : nullptr;
  };
  const auto size = [](const std::string_view* side) { return side != nullptr ? side->size() : 0; };
  return text_in(made(git_patch_free, git_patch_from_buffers, bytes(before), size(before), path.c_str(), bytes(after),
                      size(after), path.c_str(), nullptr));
}

}  // namespace trainledger::code
