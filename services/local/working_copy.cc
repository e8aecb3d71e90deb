#include "services/local/working_copy.h"

#include <fcntl.h>
#include <unistd.h>

#include <deque>

#include "services/code/unpack.h"
#include "services/preload/linked_folder.h"

namespace trainledger::local {
namespace {

// A directory beyond these is taken for data, and linked whole.
constexpr size_t kMostMirrored = 5'000;
constexpr size_t kMostMirroredInDirectory = 500;

// Nothing for a file, or for a directory that is linked whole.
std::optional<std::vector<std::string>> names_to_mirror(const system::Path& source, size_t room) {
  std::error_code error;
  if (std::filesystem::exists(source / "pyvenv.cfg", error)) return std::nullopt;
  std::vector<std::string> names;
  for (std::filesystem::directory_iterator next(source, error), end; !error && next != end; next.increment(error)) {
    if (names.size() >= std::min(room, kMostMirroredInDirectory)) return std::nullopt;
    names.push_back(next->path().filename());
  }
  return error ? std::nullopt : std::optional(std::move(names));
}

void link_left_out(const Json& given, const system::Path& directory) {
  const system::Path folder = directory.parent_path() / preload::kLinkedFolder;
  const bool is_private = flag(field(given, "private"));
  std::error_code made_by_another_rank;
  std::filesystem::create_directory_symlink(text(field(given, "folder")), folder, made_by_another_rank);
  std::deque<system::Path> waiting;
  for (const Json& path : field(given, "leftOut")) waiting.emplace_back(system::url_decode(text(path)).value_or(""));
  const system::File root(directory, O_RDONLY | O_DIRECTORY);
  for (size_t room = kMostMirrored; !waiting.empty(); waiting.pop_front()) {
    const system::Path path = waiting.front();
    std::error_code gone;
    if (!system::is_plain_relative(path.native()) || !std::filesystem::exists(folder / path, gone)) continue;
    if (const auto names = is_private ? names_to_mirror(folder / path, room) : std::nullopt) {
      system::open_beneath(root, path.native(), O_DIRECTORY | O_CREAT);
      for (const std::string& name : *names) waiting.push_back(path / name);
      room -= names->size();
      continue;
    }
    const system::File parent = path.has_parent_path()
                                    ? system::open_beneath(root, path.parent_path().native(), O_DIRECTORY)
                                    : system::File(directory, O_RDONLY | O_DIRECTORY);
    if (parent && ::symlinkat((folder / path).c_str(), parent.get(), path.filename().c_str()) != 0 && errno != EEXIST)
      throw std::system_error(errno, std::generic_category(), "cannot link " + path.string());
  }
}

}  // namespace

void make_working_copy(const Json& given, const system::Path& directory) {
  const auto source = code::parts_from_service(text(given["url"]), text(given["token"]),
                                               system::read_file(text(given["authority"])).value_or(""));
  code::unpack(text(given["digest"]), source, directory, [&] { link_left_out(given, directory); });
}

}  // namespace trainledger::local
