#include "services/local/working_copy.h"

#include <fcntl.h>
#include <sys/sendfile.h>
#include <unistd.h>

#include <set>

#include "services/code/unpack.h"
#include "services/preload/linked_folder.h"

namespace trainledger::local {
namespace {

namespace fs = std::filesystem;

constexpr size_t kMostEntriesInTree = 2'000;
constexpr size_t kMostMirroredEntries = 20'000;
// A link would not do for a program that resolves it before it writes, as SQLite does.
constexpr off_t kLargestCopy = off_t{16} << 20U;
constexpr off_t kMostCopiedBytes = off_t{64} << 20U;

std::vector<fs::path> left_out_of(const Json& given) {
  std::vector<fs::path> paths;
  for (const Json& encoded : field(given, "leftOut")) {
    if (const auto path = system::url_decode(text(encoded)); path && system::is_plain_relative(*path))
      paths.emplace_back(*path);
  }
  return paths;
}

class FolderLinker {
 public:
  FolderLinker(const fs::path& directory, code::Placed& placed)
      : folder_(directory.parent_path() / preload::kLinkedFolder),
        root_(directory, O_RDONLY | O_DIRECTORY),
        placed_(placed) {}

  void add(const fs::path& path, bool is_private) {
    std::error_code gone;
    if (!fs::exists(folder_ / path, gone)) return;
    const auto tree = is_private ? whole_tree(path) : std::nullopt;
    if (!tree) return add_file(path);
    system::open_beneath(root_, path.native(), O_DIRECTORY | O_CREAT);
    for (const auto& [within, is_directory] : *tree)
      is_directory ? void(system::open_beneath(root_, within.native(), O_DIRECTORY | O_CREAT)) : add_file(within);
  }

 private:
  // All that is below a directory, or else nothing: a program that walks a tree passes over a linked part of it.
  std::optional<std::vector<std::pair<fs::path, bool>>> whole_tree(const fs::path& path) {
    std::vector<std::pair<fs::path, bool>> entries;
    std::error_code error, gone;
    if (fs::exists(folder_ / path / "pyvenv.cfg", gone)) return std::nullopt;
    for (fs::recursive_directory_iterator next(folder_ / path, error), end; !error && next != end;
         next.increment(error)) {
      if (entries.size() >= std::min(room_, kMostEntriesInTree)) return std::nullopt;
      entries.emplace_back(next->path().lexically_relative(folder_),
                           !next->is_symlink(gone) && next->is_directory(gone));
    }
    if (error) return std::nullopt;
    room_ -= entries.size();
    return entries;
  }

  void add_file(const fs::path& path) {
    const system::File parent = path.has_parent_path()
                                    ? system::open_beneath(root_, path.parent_path().native(), O_DIRECTORY)
                                    : system::File(::dup(root_.get()));
    if (!parent || copy(path, parent)) return;
    if (::symlinkat((folder_ / path).c_str(), parent.get(), path.filename().c_str()) != 0 && errno != EEXIST)
      throw std::system_error(errno, std::generic_category(), "cannot link " + path.string());
  }

  bool copy(const fs::path& path, const system::File& parent) {
    struct stat status{};
    if (::stat((folder_ / path).c_str(), &status) != 0 || !S_ISREG(status.st_mode) ||
        status.st_size > std::min(kLargestCopy, copy_room_))
      return false;
    const system::File from(folder_ / path, O_RDONLY);
    const system::File to = from ? system::open_beneath(parent, path.filename().native(), O_WRONLY | O_CREAT | O_TRUNC,
                                                        status.st_mode | S_IWUSR)
                                 : system::File();
    if (!to) return false;
    for (ssize_t sent = 1; sent != 0;) {
      sent = ::sendfile(to.get(), from.get(), nullptr, kLargestCopy);
      if (sent < 0) throw std::system_error(errno, std::generic_category(), "cannot copy " + path.string());
    }
    const std::array<timespec, 2> times = {status.st_atim, status.st_mtim};
    ::futimens(to.get(), times.data());
    copy_room_ -= status.st_size;
    placed_[path] = system::modified_at(status);
    return true;
  }

  fs::path folder_;
  system::File root_;
  code::Placed& placed_;
  size_t room_ = kMostMirroredEntries;
  off_t copy_room_ = kMostCopiedBytes;
};

// For a rerun: data may have come since the snapshot was taken. A file that is new is more likely to be code.
void add_new_directories(const fs::path& folder, const fs::path& directory, std::vector<fs::path>& paths) {
  const std::set<fs::path> listed(paths.begin(), paths.end());
  std::error_code gone;
  for (const auto& entry : fs::directory_iterator(folder, gone)) {
    const std::string name = entry.path().filename();
    if (entry.is_directory(gone) && !name.starts_with('.') && name != "__pycache__" && !listed.contains(name) &&
        !fs::exists(directory / name, gone) && !directory.native().starts_with(entry.path().native() + "/"))
      paths.emplace_back(name);
  }
}

void add_left_out(const Json& given, const fs::path& directory, code::Placed& placed) {
  const fs::path folder = text(field(given, "folder"));
  const bool is_private = flag(field(given, "private"));
  std::error_code made_by_another_rank;
  fs::create_directory_symlink(folder, directory.parent_path() / preload::kLinkedFolder, made_by_another_rank);
  std::vector<fs::path> paths = left_out_of(given);
  if (is_private) add_new_directories(folder, directory, paths);
  // Files first, so that a dataset does not use up the room for their copies.
  std::ranges::stable_partition(paths, [&](const fs::path& path) {
    std::error_code gone;
    return !fs::is_directory(folder / path, gone);
  });
  FolderLinker linker(directory, placed);
  for (const fs::path& path : paths) linker.add(path, is_private);
}

}  // namespace

void make_working_copy(const Json& given, const system::Path& directory) {
  const auto source = code::parts_from_service(text(given["url"]), text(given["token"]),
                                               system::read_file(text(given["authority"])).value_or(""));
  code::unpack(text(given["digest"]), source, directory, [&](code::Placed& placed) {
    if (given["folder"].is_string()) add_left_out(given, directory, placed);
  });
}

std::vector<std::string> linked_directories(const Json& given, const system::Path& directory) {
  std::vector<std::string> linked;
  for (const fs::path& path : left_out_of(given)) {
    std::error_code gone;
    if (fs::is_symlink(directory / path, gone) && fs::is_directory(directory / path, gone) &&
        !path.filename().native().starts_with('.'))
      linked.push_back(text(given["folder"]) / path);
  }
  return linked;
}

}  // namespace trainledger::local
