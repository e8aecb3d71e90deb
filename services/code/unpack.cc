#include "services/code/unpack.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cstring>
#include <ranges>
#include <thread>

#include "services/code/archive.h"
#include "services/json/utf8.h"
#include "services/model/error.h"
#include "services/model/strings.h"
#include "services/system/socket_client.h"

namespace trainledger::code {
namespace {

using system::File;

// A NUL, then "TIME PATH" and a NUL for each file that was placed, and one more NUL once all is done.
constexpr const char* kListName = ".trainledger-unpacked";
// Every file is given this time, the first day of 2000, so one that has another was written to.
constexpr Millis kUnpackedAt = 946'684'800 * kSecond;
constexpr int kFetchTries = 120;
constexpr std::chrono::milliseconds kFetchPause{500};

[[noreturn]] void cannot_unpack(std::string_view path, const char* why) {
  throw Error(Code::kUnavailable, fmt::format("cannot unpack {}: {}", shorten(to_utf8(path), 200), why));
}

// Entries come a directory at a time, so the last one is kept open.
class EntryWriter {
 public:
  explicit EntryWriter(const File& root) : root_(root) {}

  // The cause of a failure is left in errno.
  bool write(const Entry& entry) {
    const size_t slash = entry.path.rfind('/');
    const std::string name(entry.path.substr(slash + 1));
    const File& parent = slash == std::string_view::npos ? root_ : directory(entry.path.substr(0, slash));
    if (!parent) return false;
    if (entry.type == Entry::Type::kDirectory) return bool{system::open_beneath(parent, name, O_DIRECTORY | O_CREAT)};
    if (entry.type == Entry::Type::kLink) {
      const system::Path target(entry.content);
      if (target.empty() || target.is_absolute() ||
          *(system::Path(entry.path).parent_path() / target).lexically_normal().begin() == "..")
        cannot_unpack(entry.path, "it is a link that leaves the folder");
      return ::symlinkat(target.c_str(), parent.get(), name.c_str()) == 0 || errno == EEXIST;
    }
    const File file = system::open_beneath(
        parent, name, O_WRONLY | (entry.type == Entry::Type::kContinuation ? O_APPEND : O_CREAT | O_TRUNC),
        entry.type == Entry::Type::kProgram ? 0777 : 0666);
    if (!file || !file.write(entry.content)) return false;
    const std::array<timespec, 2> times = {timespec{0, UTIME_OMIT}, timespec{kUnpackedAt / kSecond, 0}};
    ::futimens(file.get(), times.data());
    return true;
  }

 private:
  const File& directory(std::string_view path) {
    if (path != open_path_) open_ = system::open_beneath(root_, open_path_ = path, O_DIRECTORY | O_CREAT);
    return open_;
  }

  const File& root_;
  std::string open_path_;
  File open_;
};

Placed placed_in(const system::Path& directory) {
  Placed placed;
  const std::string list = system::read_file(directory / kListName).value_or("");
  for (const auto line : split(list, '\0')) {
    if (const size_t space = line.find(' '); space != std::string_view::npos)
      placed.emplace(line.substr(space + 1), parse_integer(line.substr(0, space)).value_or(0));
  }
  return placed;
}

}  // namespace

PartSource parts_from_service(const std::string& report_url, const std::string& token, const std::string& authority) {
  const system::SocketClient service({.url = report_url.substr(0, report_url.rfind('/')), .ca = authority});
  return [service, token](const std::string& digest) {
    for (int tries = 1;; ++tries) {
      try {
        system::HttpResponse response = service.send({.target = "/code/" + digest, .token = token});
        if (!response.ok()) response.raise();
        return std::move(response.body);
      } catch (const Error& error) {
        const bool may_pass = error.code() == Code::kUnavailable || error.code() == Code::kTooManyRequests;
        if (!may_pass || tries == kFetchTries)
          throw Error(error.code(), std::string("cannot fetch the job's code: ") + error.what());
      }
      std::this_thread::sleep_for(kFetchPause);
    }
  };
}

void unpack(const std::string& digest, const PartSource& source, const system::Path& directory,
            const std::function<void(Placed&)>& finish) {
  const File root(directory, O_RDONLY | O_DIRECTORY);
  const File list = root ? system::open_beneath(root, kListName, O_RDWR | O_CREAT, 0666) : File();
  if (!list) cannot_unpack("into " + directory.string(), std::strerror(errno));
  // Pods that share a volume take turns.
  ::flock(list.get(), LOCK_EX);
  if (list.read(SIZE_MAX).value_or("").ends_with(std::string_view("\0\0", 2))) return;

  Placed placed;
  size_t bytes = 0, count = 0;
  EntryWriter writer(root);
  for (const std::string& part : root_in(expanded(source(digest), digest)).pieces) {
    const std::string piece = expanded(source(part), part);
    for (const Entry& entry : entries_in(piece)) {
      bytes += entry.content.size();
      placed.emplace(entry.path, kUnpackedAt);
      if (bytes > kMaxSnapshotBytes || (entry.type != Entry::Type::kContinuation && ++count > kMaxEntries))
        cannot_unpack(entry.path, "the snapshot is larger than any may be");
      if (entry.path != kListName && !writer.write(entry)) cannot_unpack(entry.path, std::strerror(errno));
    }
  }
  if (finish) finish(placed);
  std::string paths(1, '\0');
  for (const auto& [path, time] : placed) paths.append(fmt::format("{} {}", time, path)).append(1, '\0');
  if (::ftruncate(list.get(), 0) != 0 || ::lseek(list.get(), 0, SEEK_SET) != 0 || !list.write(paths + '\0'))
    cannot_unpack("into " + directory.string(), std::strerror(errno));
}

UnpackedFiles::UnpackedFiles(const system::Path& directory) : placed_(placed_in(directory)) {}

bool UnpackedFiles::has(const std::string& path, Millis modified_at) const {
  const auto found = placed_.find(path);
  return found != placed_.end() && found->second == modified_at;
}

void remove_unpacked(const system::Path& directory) {
  const Placed placed = placed_in(directory);
  const File root(directory, O_RDONLY | O_DIRECTORY);
  // What a directory holds is listed after it. One that the job has written to is not empty, and stays.
  for (const auto& [name, time] : std::views::reverse(placed)) {
    const system::Path path = name;
    const File parent = path.has_parent_path() ? system::open_beneath(root, path.parent_path().native(), O_DIRECTORY)
                                               : File(::dup(root.get()));
    struct stat status{};
    if (::fstatat(parent.get(), path.filename().c_str(), &status, AT_SYMLINK_NOFOLLOW) != 0) continue;
    if (S_ISDIR(status.st_mode) || system::modified_at(status) == time)
      ::unlinkat(parent.get(), path.filename().c_str(), S_ISDIR(status.st_mode) ? AT_REMOVEDIR : 0);
  }
  ::unlinkat(root.get(), kListName, 0);
}

}  // namespace trainledger::code
