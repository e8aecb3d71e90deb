#include "services/code/unpack.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cstring>
#include <thread>

#include "services/code/archive.h"
#include "services/json/utf8.h"
#include "services/model/error.h"
#include "services/model/strings.h"
#include "services/system/socket_client.h"

namespace trainledger::code {
namespace {

using system::File;

// The paths that were unpacked, each with a NUL after it, and one more NUL once all is done.
constexpr const char* kListName = ".trainledger-unpacked";
// Every file is given this time, the first day of 2000, so one that has another was written to.
constexpr Millis kUnpackedAt = 946'684'800 * kSecond;
constexpr int kFetchTries = 120;
constexpr std::chrono::milliseconds kFetchPause{500};

[[noreturn]] void cannot_unpack(std::string_view path, const char* why) {
  throw Error(Code::kUnavailable, fmt::format("cannot unpack {}: {}", shorten(to_utf8(path), 200), why));
}

bool write_link(const File& root, const Entry& entry) {
  const system::Path path(entry.path), target(entry.content);
  if (target.empty() || target.is_absolute() || *(path.parent_path() / target).lexically_normal().begin() == "..")
    cannot_unpack(entry.path, "it is a link that leaves the folder");
  const File parent = path.has_parent_path()
                          ? system::open_beneath(root, path.parent_path().native(), O_DIRECTORY | O_CREAT)
                          : File(::dup(root.get()));
  return parent && (::symlinkat(target.c_str(), parent.get(), path.filename().c_str()) == 0 || errno == EEXIST);
}

bool write_entry(const File& root, const Entry& entry) {
  if (entry.type == Entry::Type::kLink) return write_link(root, entry);
  if (entry.type == Entry::Type::kDirectory) return bool{system::open_beneath(root, entry.path, O_DIRECTORY | O_CREAT)};
  const File file = system::open_beneath(
      root, entry.path, O_WRONLY | (entry.type == Entry::Type::kContinuation ? O_APPEND : O_CREAT | O_TRUNC),
      entry.type == Entry::Type::kProgram ? 0777 : 0666);
  const std::array<timespec, 2> times = {timespec{0, UTIME_OMIT}, timespec{kUnpackedAt / kSecond, 0}};
  if (!file || !file.write(entry.content)) return false;
  ::futimens(file.get(), times.data());
  return true;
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
            const std::function<void()>& finish) {
  const File root(directory, O_RDONLY | O_DIRECTORY);
  const File list = root ? system::open_beneath(root, kListName, O_RDWR | O_CREAT, 0666) : File();
  if (!list) cannot_unpack("into " + directory.string(), std::strerror(errno));
  // Pods that share a volume take turns.
  ::flock(list.get(), LOCK_EX);
  if (list.read(SIZE_MAX).value_or("").ends_with(std::string_view("\0\0", 2))) return;

  std::string paths(1, '\0');
  size_t bytes = 0, count = 0;
  for (const std::string& part : root_in(expanded(source(digest), digest)).pieces) {
    const std::string piece = expanded(source(part), part);
    for (const Entry& entry : entries_in(piece)) {
      bytes += entry.content.size();
      if (entry.type != Entry::Type::kContinuation) paths.append(entry.path).append(1, '\0');
      if (bytes > kMaxSnapshotBytes || (entry.type != Entry::Type::kContinuation && ++count > kMaxEntries))
        cannot_unpack(entry.path, "the snapshot is larger than any may be");
      if (entry.path != kListName && !write_entry(root, entry)) cannot_unpack(entry.path, std::strerror(errno));
    }
  }
  if (finish) finish();
  if (::ftruncate(list.get(), 0) != 0 || ::lseek(list.get(), 0, SEEK_SET) != 0 || !list.write(paths + '\0'))
    cannot_unpack("into " + directory.string(), std::strerror(errno));
}

UnpackedFiles::UnpackedFiles(const system::Path& directory) {
  const std::string list = system::read_file(directory / kListName).value_or("");
  for (const auto path : split(list, '\0')) paths_.emplace(path);
}

bool UnpackedFiles::has(const std::string& path, Millis modified_at) const {
  return path == kListName || (modified_at == kUnpackedAt && paths_.contains(path));
}

}  // namespace trainledger::code
