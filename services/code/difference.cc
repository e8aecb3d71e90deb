#include "services/code/difference.h"

#include <fmt/core.h>

#include <map>
#include <set>

#include "services/code/archive.h"
#include "services/code/git.h"
#include "services/model/error.h"

namespace trainledger::code {
namespace {

constexpr size_t kMaxDifferenceBytes = size_t{1} << 20U;
constexpr size_t kMaxComparedBytes = size_t{32} << 20U;

// The files in those of a root's pieces that the other lacks. A long one is only named, with nothing for its content.
std::map<std::string, std::optional<std::string>> files_apart(const Root& own, const Root& other,
                                                              const PartSource& source) {
  const std::set<std::string> shared(other.pieces.begin(), other.pieces.end());
  std::map<std::string, std::optional<std::string>> files;
  size_t bytes = 0;
  for (const std::string& digest : own.pieces) {
    if (shared.contains(digest)) continue;
    const std::string piece = expanded(source(digest), digest);
    for (const Entry& entry : entries_in(piece)) {
      if (entry.type == Entry::Type::kDirectory) continue;
      const bool is_long = entry.type == Entry::Type::kContinuation || entry.content.size() >= kMaxEntryBytes;
      files[std::string(entry.path)] = is_long ? std::nullopt : std::optional<std::string>(entry.content);
      bytes += entry.path.size() + (is_long ? 0 : entry.content.size());
    }
    if (bytes > kMaxComparedBytes)
      throw Error(Code::kTooLarge,
                  fmt::format("the snapshots differ in over {} MiB, which is not compared", kMaxComparedBytes >> 20U));
  }
  return files;
}

}  // namespace

std::string difference(const std::string& from, const std::string& to, const PartSource& source) {
  const Root old_root = root_in(expanded(source(from), from)), new_root = root_in(expanded(source(to), to));
  const auto old_files = files_apart(old_root, new_root, source), new_files = files_apart(new_root, old_root, source);
  std::set<std::string> paths;
  for (const auto* files : {&old_files, &new_files}) {
    for (const auto& [path, content] : *files) paths.insert(path);
  }
  std::string text;
  for (const std::string& path : paths) {
    if (text.size() > kMaxDifferenceBytes) return text + "The other changes are too long to be shown.\n";
    const auto before = old_files.find(path), after = new_files.find(path);
    const bool was = before != old_files.end(), is = after != new_files.end();
    if ((was && !before->second) || (is && !after->second)) {
      text += fmt::format("Long files a/{0} and b/{0} differ\n", path);
      continue;
    }
    const std::string_view old_content = was ? *before->second : std::string_view(),
                           new_content = is ? *after->second : std::string_view();
    text += unified_diff(path, was ? &old_content : nullptr, is ? &new_content : nullptr);
  }
  return text;
}

std::string uncommitted_in(const std::string& digest, const PartSource& source) {
  const std::string diff = root_in(expanded(source(digest), digest)).uncommitted;
  return diff.empty() ? "" : expanded(source(diff), diff);
}

}  // namespace trainledger::code
