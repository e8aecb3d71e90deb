// Preloaded into jobs with a snapshot. Their working directories link to files in the user's folder, such as an earlier
// model.pt. A job that opens one to write gets a file of its own in place of the link.

#include <dlfcn.h>
#include <fcntl.h>
#include <libgen.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <climits>
#include <cstdarg>
#include <cstdio>
#include <cstdlib>
#include <cstring>

#include "services/preload/linked_folder.h"

namespace {

// A larger file that is opened for update is a dataset or a database, which no job should copy.
constexpr off_t kMostCopiedBytes = off_t{256} << 20U;

int open_directly(int directory, const char* path, int flags, mode_t mode) {
  return static_cast<int>(::syscall(SYS_openat, directory, path, flags, mode));
}

// False, with errno, if the job cannot be given its own file.
bool replace_link(int directory, const char* path, bool keeps_content) {
  std::array<char, PATH_MAX + 32> text{};
  struct stat status{};
  if (::readlinkat(directory, path, text.data(), PATH_MAX) <= 0 ||
      std::strstr(text.data(), trainledger::preload::kLinkedFolder) == nullptr ||
      ::fstatat(directory, path, &status, 0) != 0 || !S_ISREG(status.st_mode) ||
      (keeps_content && status.st_size > kMostCopiedBytes))
    return true;
  std::snprintf(text.data(), text.size(), "%s.%ld", path, ::syscall(SYS_gettid));
  const int copy = open_directly(directory, text.data(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, status.st_mode);
  if (copy < 0) return false;
  ssize_t sent = 0;
  if (keeps_content) {
    const int original = open_directly(directory, path, O_RDONLY | O_CLOEXEC, 0);
    while ((sent = ::sendfile(copy, original, nullptr, kMostCopiedBytes)) > 0) {
    }
    ::close(original);
  }
  const bool replaced = sent == 0 && ::renameat(directory, text.data(), directory, path) == 0;
  const int cause = errno;
  ::close(copy);
  if (!replaced) ::unlinkat(directory, text.data(), 0);
  errno = cause;
  return replaced;
}

// Once for each process. Python's own caches are nobody's results.
void warn_if_in_folder(int directory, const char* path) {
  static bool has_warned = false;
  const char* folder = std::getenv(trainledger::preload::kSharedFolderVariable);
  if (has_warned || folder == nullptr || directory != AT_FDCWD || std::strstr(path, "__pycache__") != nullptr) return;
  std::array<char, PATH_MAX> parent{}, real{};
  std::snprintf(parent.data(), parent.size(), "%s", path);
  if (::realpath(path, real.data()) == nullptr && ::realpath(::dirname(parent.data()), real.data()) == nullptr) return;
  const size_t length = std::strlen(folder);
  if (std::strncmp(real.data(), folder, length) != 0 || (real[length] != '/' && real[length] != '\0')) return;
  has_warned = true;
  ::dprintf(STDERR_FILENO, "trainledger: %s is written in your folder, where other runs can overwrite it\n", path);
}

bool may_open(int directory, const char* path, int flags) {
  const int before = errno;
  const bool writes = (flags & O_ACCMODE) != O_RDONLY && (flags & (O_EXCL | O_NOFOLLOW)) == 0;
  if (writes && !replace_link(directory, path, (flags & O_TRUNC) == 0)) return false;
  if ((flags & O_ACCMODE) != O_RDONLY) warn_if_in_folder(directory, path);
  errno = before;
  return true;
}

int open_file(int directory, const char* path, int flags, va_list rest) {
  const mode_t mode = (flags & O_CREAT) != 0 || (flags & O_TMPFILE) == O_TMPFILE ? va_arg(rest, mode_t) : 0;
  if (!may_open(directory, path, flags)) return -1;
  return open_directly(directory, path, flags, mode);
}

}  // namespace

// Under other names here, since the C library's headers define some of these inline.
extern "C" {

int interposed_open(const char* path, int flags, ...) __asm__("open");
int interposed_open(const char* path, int flags, ...) {
  va_list rest;
  va_start(rest, flags);
  const int file = open_file(AT_FDCWD, path, flags, rest);
  va_end(rest);
  return file;
}

int interposed_openat(int directory, const char* path, int flags, ...) __asm__("openat");
int interposed_openat(int directory, const char* path, int flags, ...) {
  va_list rest;
  va_start(rest, flags);
  const int file = open_file(directory, path, flags, rest);
  va_end(rest);
  return file;
}

FILE* interposed_fopen(const char* path, const char* mode) __asm__("fopen");
FILE* interposed_fopen(const char* path, const char* mode) {
  const int flags = mode[0] == 'w'                                        ? O_WRONLY | O_TRUNC
                    : mode[0] == 'a' || std::strchr(mode, '+') != nullptr ? O_RDWR
                                                                          : O_RDONLY;
  if (!may_open(AT_FDCWD, path, flags | (std::strchr(mode, 'x') != nullptr ? O_EXCL : 0))) return nullptr;
  return reinterpret_cast<decltype(&interposed_fopen)>(::dlsym(RTLD_NEXT, "fopen64"))(path, mode);
}

[[gnu::alias("open")]] int interposed_open64(const char* path, int flags, ...) __asm__("open64");
[[gnu::alias("openat")]] int interposed_openat64(int directory, const char* path, int flags, ...) __asm__("openat64");
[[gnu::alias("fopen")]] FILE* interposed_fopen64(const char* path, const char* mode) __asm__("fopen64");
}
