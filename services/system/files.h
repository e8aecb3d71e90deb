#pragma once

#include <sys/stat.h>

#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

namespace trainledger::system {

using Path = std::filesystem::path;

// Owns a file descriptor.
class File {
 public:
  explicit File(int descriptor = -1) : descriptor_(descriptor) {}
  File(const Path& path, int flags);  // Mode 0600, closed on exec.
  File(File&& other) noexcept : descriptor_(std::exchange(other.descriptor_, -1)) {}
  File& operator=(File&& other) noexcept {
    std::swap(descriptor_, other.descriptor_);
    return *this;
  }
  ~File();

  explicit operator bool() const { return descriptor_ >= 0; }
  int get() const { return descriptor_; }

  bool write(std::string_view bytes) const;
  // To the end, or `limit` bytes. Nothing on an error, which is left in errno.
  std::optional<std::string> read(size_t limit) const;

 private:
  int descriptor_;
};

// At most `limit` bytes; nothing if the file cannot be read.
std::optional<std::string> read_file(const Path& path, size_t limit = SIZE_MAX);

// A file that the user named, or "-" for standard input. Throws a BadRequest with the cause.
std::string read_user_file(const std::string& path, size_t limit);

// Readable by its owner alone, whole or not at all, and durable. Makes its directory.
// With `keep_existing`, a file that is there already wins.
void write_private_file(const Path& path, std::string_view content, bool keep_existing = false);

// A random secret that is made once and then kept in this file.
std::string kept_secret(const Path& path);

void make_private_directory(const Path& path);

// Whether it goes down from where it starts: no leading slash, and no part that is empty, "." or "..".
bool is_plain_relative(std::string_view path);

// Opens such a path below `root` without following any link. With O_CREAT the directories above it are made too, and
// what is made has `mode`. The cause of a failure is left in errno.
File open_beneath(const File& root, std::string_view path, int flags, unsigned mode = 0777);

// In milliseconds since the epoch.
int64_t modified_at(const struct ::stat& status);

// The same for all of a user's processes that see this machine's files, until it restarts.
std::string host_identity();

std::map<std::string, std::string> environment();
std::string environment_variable(const char* name);

// Where this user's default store and token live.
Path state_directory();

}  // namespace trainledger::system
