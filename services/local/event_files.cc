#include "services/local/event_files.h"

#include <re2/re2.h>
#include <sys/stat.h>
#include <deque>
#include <fstream>
#include "services/model/strings.h"
#include "services/output/process_reader.h"

namespace trainledger::local {
namespace {

constexpr int kMostDepth = 8;
constexpr size_t kMostEntries = 100'000;
constexpr size_t kMostEntriesOfDirectory = 10'000;
constexpr Millis kFileClockLag = 10;
constexpr size_t kMostFiles = 256;
constexpr size_t kBlockBytes = size_t{64} << 10U;
constexpr size_t kMostScalarsAtOnce = 100'000;
// So that searching takes a fiftieth of a core at most.
constexpr int kRestPerSearch = 50;

// TensorFlow 1 adds a number to a tag whose name another node of the graph has.
bool is_named(const std::filesystem::path& directory, std::string tag, const std::string& name) {
  static const RE2 kNumber(R"(_\d+$)");
  const auto fits = [&] { return name.size() >= tag.size() && (directory.string() + "/" + tag).ends_with("/" + name); };
  return fits() || (RE2::Replace(&tag, kNumber, "") && fits());
}

}  // namespace

// Breadth first, since a dataset's many files tend to lie deeper than the logs.
void EventFiles::search(const Path& root) {
  std::deque<std::pair<Path, int>> waiting = {{root, 0}};
  for (size_t seen = 0; !waiting.empty() && seen < kMostEntries; waiting.pop_front()) {
    const auto [directory, depth] = waiting.front();
    std::error_code error;
    size_t here = 0;
    for (std::filesystem::directory_iterator entry(directory, error), end;
         !error && entry != end && here < kMostEntriesOfDirectory; entry.increment(error), ++here, ++seen) {
      const std::string name = entry->path().filename();
      std::error_code gone;
      if (entry->is_symlink(gone)) continue;
      if (entry->is_directory(gone)) {
        if (depth < kMostDepth && !name.starts_with('.') && name != "site-packages")
          waiting.emplace_back(entry->path(), depth + 1);
      } else if (struct stat status{};
                 contains(name, "tfevents") && files_.size() < kMostFiles && !files_.contains(entry->path()) &&
                 ::stat(entry->path().c_str(), &status) == 0 && S_ISREG(status.st_mode) &&
                 system::modified_at(status) >= since_ - kFileClockLag && is_ours_(entry->path())) {
        files_[entry->path()].may_be_older = search_at_ == decltype(search_at_)();
      }
    }
  }
}

// Keras writes the same tags to train/ and validation/, and add_scalars to a directory for each of its values.
std::string EventFiles::name_of(const Path& directory, const std::string& tag) {
  if (first_directories_.size() < output::kMaxNames) first_directories_.try_emplace(tag, directory);
  const auto first = first_directories_.find(tag);
  const std::string run = directory.filename();
  const output::Split split = output::split_named(run);
  const bool is_apart = split == output::Split::kNone ? first != first_directories_.end() && first->second != directory
                                                      : output::is_held_out(split);
  return is_apart && !tag.starts_with(run + "/") ? run + "/" + tag : tag;
}

std::string EventFiles::read(bool last) {
  using Steady = std::chrono::steady_clock;
  if (const auto began = Steady::now(); last || began >= search_at_) {
    for (const Path& root : roots_) search(root);
    search_at_ = Steady::now() + (Steady::now() - began) * kRestPerSearch;
  }
  std::vector<output::Scalar> all;
  std::string block;
  for (auto& [path, file] : files_) {
    std::ifstream input(path, std::ios::binary);
    input.seekg(file.offset);
    std::vector<output::Scalar> scalars;
    for (block.resize(kBlockBytes); input && (last || scalars.size() < kMostScalarsAtOnce);
         file.offset += input.gcount()) {
      input.read(block.data(), std::ssize(block));
      file.reader.read({block.data(), static_cast<size_t>(input.gcount())}, scalars);
    }
    for (output::Scalar& scalar : scalars) {
      if (file.may_be_older && scalar.wall_time * kSecond < static_cast<double>(since_ - kSecond)) continue;
      const size_t before = all.size();
      for (const std::string& name : preferred_) {
        if (is_named(path.parent_path(), scalar.tag, name)) all.emplace_back(scalar).tag = name;
      }
      if (all.size() == before) all.emplace_back(scalar).tag = name_of(path.parent_path(), scalar.tag);
    }
  }
  return output::scalar_lines(all);
}

}  // namespace trainledger::local
