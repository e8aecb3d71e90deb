#include "services/code/snapshot.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <re2/re2.h>
#include <sys/stat.h>

#include <algorithm>
#include <cstring>

#include "services/code/git.h"
#include "services/model/error.h"
#include "services/model/strings.h"

namespace trainledger::code {
namespace {

namespace fs = std::filesystem;

constexpr size_t kMaxDiffBytes = size_t{1} << 20U;

// Whether it, or a directory above it, has a name under which credentials are commonly kept.
bool holds_credentials(const std::string& path) {
  static const RE2 kName(
      // With what an editor or a backup adds around it.
      R"((?i)(^|/)[.#]*()"
      R"([^/]*\.env(rc|[^a-z/][^/]*)?|[^/]*\.(pem|key|p12|pfx|jks|keytab|kubeconfig|tfstate|tfvars)|)"
      R"(id_(rsa|dsa|ecdsa|ed25519)[^/]*|[._]netrc|\.(ssh|aws|azure|kube|docker|gnupg|config|huggingface|pgpass|pypirc|)"
      R"(npmrc|s3cfg|boto|git-credentials|\w+_history)|kubeconfig|kaggle\.json|secrets|)"
      R"(([^/]*[-_.])?(api[-_]?key|token|password)(\.txt)?$|client_secret[^/]*\.json|)"
      R"(([^/]*[-_.])?(secrets?|credentials?|service[-_]account)\.(json|ya?ml|toml|txt|ini))"
      R"()([~#]|\.(bak|old|orig|sw.))?(/|$))",
      RE2::Latin1);
  return RE2::PartialMatch(path, kName);
}

bool is_tool_directory(const fs::path& directory) {
  static const RE2 kName(R"(node_modules|\.(hg|svn|ipynb_checkpoints|cache|tox|\w+_cache))", RE2::Latin1);
  std::error_code unreadable;
  return RE2::FullMatch(directory.filename().native(), kName) || fs::exists(directory / "pyvenv.cfg", unreadable) ||
         fs::exists(directory / "conda-meta", unreadable);
}

class Walker {
 public:
  Walker(const fs::path& folder, std::string script)
      : folder_(fs::canonical(folder)), script_(std::move(script)), checkout_(folder_) {}

  Snapshot run() {
    walk("");
    Root root{.commit = checkout_.commit()};
    for (std::string& piece : writer_.finish()) root.pieces.push_back(keep(std::move(piece)));
    const auto may_show = [](const std::string& path) { return !holds_credentials(path); };
    if (std::string diff = checkout_.uncommitted(may_show, kMaxDiffBytes); !diff.empty())
      root.uncommitted = keep(std::move(diff));
    snapshot_.root = encode(root);
    snapshot_.digest = digest_of(snapshot_.root);
    snapshot_.commit = root.commit;
    return std::move(snapshot_);
  }

 private:
  std::string keep(std::string part) {
    std::string digest = digest_of(part);
    snapshot_.parts[digest] = std::move(part);
    return digest;
  }

  void leave_out(const std::string& path, const std::string& why = "") {
    snapshot_.left_out.push_back(path);
    if (!why.empty()) snapshot_.notes.push_back(path + " " + why);
  }

  void walk(const std::string& directory) {
    std::vector<std::string> names;
    std::error_code error;
    for (fs::directory_iterator next(folder_ / directory, error), end; !error && next != end; next.increment(error))
      names.push_back(next->path().filename());
    if (error && directory.empty())
      throw Error(Code::kBadRequest, fmt::format("cannot read {}: {}", folder_.string(), error.message()));
    if (error) return leave_out(directory, "cannot be read: " + error.message());
    if (!directory.empty()) add({Entry::Type::kDirectory, directory});
    std::ranges::sort(names);
    // A submodule, or any other repository, has rules of its own.
    std::optional<Checkout> inner;
    if (!directory.empty() && std::ranges::binary_search(names, ".git")) inner.emplace(folder_ / directory);
    const auto outer = inner ? std::exchange(rules_, {&*inner, directory.size() + 1}) : rules_;
    for (const std::string& name : names) {
      // Not linked locally either: git would see every file as changed, and Python would take stale bytecode.
      if (name != ".git" && name != "__pycache__") visit(directory.empty() ? name : directory + "/" + name);
    }
    rules_ = outer;
  }

  void visit(const std::string& path) {
    const fs::path whole = folder_ / path;
    struct stat status{};
    if (::lstat(whole.c_str(), &status) != 0) return;
    const bool is_directory = S_ISDIR(status.st_mode);
    std::error_code unreadable;
    if (script_ != path && !script_.starts_with(path + "/")) {
      if (is_directory && whole == state_) return;
      if (rules_.checkout->ignores(path.substr(rules_.start), is_directory) ||
          (is_directory && is_tool_directory(whole)))
        return leave_out(path);
      if (holds_credentials(whole.filename()) && !fs::exists(whole / "__init__.py", unreadable))
        return leave_out(path, "may hold credentials");
    }
    if (is_directory) return walk(path);
    if (S_ISLNK(status.st_mode)) return add_link(path);
    if (!S_ISREG(status.st_mode)) return leave_out(path, "is not a file");
    const auto content = static_cast<size_t>(status.st_size) > kMaxFileBytes
                             ? std::nullopt
                             : system::File(whole, O_RDONLY | O_NOFOLLOW | O_NONBLOCK).read(kMaxFileBytes + 1);
    if (std::max<size_t>(status.st_size, content ? content->size() : 0) > kMaxFileBytes)
      return leave_out(path, fmt::format("is larger than {} MiB", kMaxFileBytes >> 20U));
    if (!content) return leave_out(path, "cannot be read");
    add({(status.st_mode & S_IXUSR) != 0 ? Entry::Type::kProgram : Entry::Type::kFile, path, *content});
  }

  void add_link(const std::string& path) {
    const fs::path link = folder_ / path;
    std::error_code error;
    const fs::path target = fs::weakly_canonical(link.parent_path() / fs::read_symlink(link, error), error);
    if (error || *target.lexically_relative(folder_).begin() == "..")
      return leave_out(path, "is a link that leaves the folder");
    add({Entry::Type::kLink, path, target.lexically_relative(link.parent_path()).native()});
  }

  void add(const Entry& entry) {
    auto& [bytes, entries] = sizes_[std::string(entry.path.substr(0, entry.path.find('/')))];
    bytes += entry.content.size();
    ++entries;
    bytes_ += entry.content.size();
    const bool too_many = ++entries_ > kMaxEntries;
    if (!too_many && bytes_ <= kMaxSnapshotBytes) return writer_.add(entry);
    const auto largest = std::ranges::max_element(
        sizes_, {}, [&](const auto& item) { return too_many ? item.second.second : item.second.first; });
    throw Error(
        Code::kTooLarge,
        fmt::format("{} holds more than {}, most of all in {}; list data and outputs in .gitignore, which "
                    "leaves them reachable on this machine",
                    folder_.string(),
                    too_many ? fmt::format("{} files", kMaxEntries) : fmt::format("{} MiB", kMaxSnapshotBytes >> 20U),
                    largest->first));
  }

  fs::path folder_;
  fs::path state_ = fs::weakly_canonical(system::state_directory());
  std::string script_;
  Checkout checkout_;
  struct {
    const Checkout* checkout;
    size_t start;  // Of the part of a path that is within it.
  } rules_{&checkout_, 0};
  PieceWriter writer_;
  Snapshot snapshot_;
  std::map<std::string, std::pair<size_t, size_t>> sizes_;  // Bytes and entries, by the folder's own entries.
  size_t bytes_ = 0;
  size_t entries_ = 0;
};

}  // namespace

Snapshot take_snapshot(const system::Path& folder, const std::string& script) { return Walker(folder, script).run(); }

}  // namespace trainledger::code
