#include "services/system/files.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstring>

#include "services/model/error.h"
#include "services/model/strings.h"
#include "services/system/crypto.h"

namespace trainledger::system {

File::File(const Path& path, int flags) : descriptor_(::open(path.c_str(), flags | O_CLOEXEC, 0600)) {}

File::~File() {
  if (descriptor_ >= 0) ::close(descriptor_);
}

bool File::write(std::string_view bytes) const {
  while (!bytes.empty()) {
    const ssize_t written = ::write(descriptor_, bytes.data(), bytes.size());
    if (written < 0 && errno != EINTR) return false;
    if (written > 0) bytes.remove_prefix(written);
  }
  return true;
}

std::optional<std::string> File::read(size_t limit) const {
  std::string content;
  std::array<char, 65536> buffer;
  while (content.size() < limit) {
    const ssize_t count = ::read(descriptor_, buffer.data(), std::min(buffer.size(), limit - content.size()));
    if (count == 0) break;
    if (count < 0 && errno != EINTR) return std::nullopt;
    if (count > 0) content.append(buffer.data(), count);
  }
  return content;
}

std::optional<std::string> read_file(const Path& path, size_t limit) {
  const File file(path, O_RDONLY);
  return file ? file.read(limit) : std::nullopt;
}

std::string read_user_file(const std::string& path, size_t limit) {
  const File file = path == "-" ? File(::dup(STDIN_FILENO)) : File(path, O_RDONLY);
  auto content = file ? file.read(limit + 1) : std::nullopt;
  if (!content) throw Error(Code::kBadRequest, fmt::format("cannot read {}: {}", path, std::strerror(errno)));
  if (content->size() > limit)
    throw Error(Code::kTooLarge, fmt::format("{}: larger than the limit of {} MiB", path, limit >> 20U));
  return std::move(*content);
}

void write_private_file(const Path& path, std::string_view content, bool keep_existing) {
  make_private_directory(path.parent_path());
  const Path draft = path.parent_path() / (".draft-" + random_hex(8));
  const File file(draft, O_WRONLY | O_CREAT | O_EXCL);
  const bool written = file && file.write(content) && ::fsync(file.get()) == 0 &&
                       (keep_existing ? ::link(draft.c_str(), path.c_str()) == 0 || errno == EEXIST
                                      : ::rename(draft.c_str(), path.c_str()) == 0);
  const int cause = errno;
  ::unlink(draft.c_str());
  if (!written)
    throw Error(Code::kUnavailable, fmt::format("cannot write {}: {}", path.string(), std::strerror(cause)));
  ::fsync(File(path.parent_path(), O_RDONLY).get());
}

std::string kept_secret(const Path& path) {
  if (!std::filesystem::exists(path)) write_private_file(path, random_hex(32) + "\n", /*keep_existing=*/true);
  const std::string secret(trim(read_file(path).value_or("")));
  if (secret.empty())
    throw Error(Code::kUnavailable,
                fmt::format("{} is empty or unreadable; delete it to have a new one made", path.string()));
  return secret;
}

void make_private_directory(const Path& path) {
  if (path.empty() || std::filesystem::is_directory(path)) return;
  make_private_directory(path.parent_path());
  if (::mkdir(path.c_str(), 0700) != 0 && errno != EEXIST) {
    throw Error(Code::kUnavailable,
                fmt::format("cannot make the directory {}: {}", path.string(), std::strerror(errno)));
  }
}

bool is_plain_relative(std::string_view path) {
  return !path.empty() && !contains(path, {"\0", 1}) && !path.ends_with('/') &&
         std::ranges::none_of(split(path, '/'), [](auto part) { return part.empty() || part == "." || part == ".."; });
}

File open_beneath(const File& root, std::string_view path, int flags, unsigned mode) {
  errno = EINVAL;
  if (!is_plain_relative(path)) return File();
  const auto parts = split(path, '/');
  File reached;
  for (size_t i = 0; i < parts.size(); ++i) {
    const int parent = i == 0 ? root.get() : reached.get();
    const std::string name(parts[i]);
    const bool is_directory = i + 1 < parts.size() || (flags & O_DIRECTORY) != 0;
    if (is_directory && (flags & O_CREAT) != 0) ::mkdirat(parent, name.c_str(), 0777);
    File next(
        ::openat(parent, name.c_str(), (is_directory ? O_RDONLY | O_DIRECTORY : flags) | O_NOFOLLOW | O_CLOEXEC, mode));
    if (!next) return next;
    reached = std::move(next);
  }
  return reached;
}

int64_t modified_at(const struct ::stat& status) {
  return status.st_mtim.tv_sec * 1000 + status.st_mtim.tv_nsec / 1'000'000;
}

std::string host_identity() {
  std::error_code unknown;
  return sha256_hex(fmt::format("{} {} {}", ::getuid(), read_file("/proc/sys/kernel/random/boot_id").value_or(""),
                                std::filesystem::read_symlink("/proc/self/ns/mnt", unknown).string()))
      .substr(0, 16);
}

StringMap environment() {
  StringMap variables;
  for (char** next = environ; *next != nullptr; ++next) {
    const std::string_view variable = *next;
    if (const size_t equals = variable.find('='); equals != std::string_view::npos)
      variables.emplace(variable.substr(0, equals), variable.substr(equals + 1));
  }
  return variables;
}

std::string environment_variable(const char* name) {
  const char* value = std::getenv(name);
  return value == nullptr ? "" : value;
}

Path state_directory() {
  const Path configured = environment_variable("XDG_STATE_HOME");
  return std::filesystem::absolute(
      (configured.empty() ? Path(environment_variable("HOME")) / ".local/state" : configured) / "trainledger");
}

}  // namespace trainledger::system
