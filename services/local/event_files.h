#pragma once

#include <chrono>
#include <filesystem>
#include <functional>
#include <map>
#include "services/model/time.h"
#include "services/output/event_file.h"

namespace trainledger::local {

// Follows the TensorBoard event files that are written below some directories.
class EventFiles {
 public:
  using Path = std::filesystem::path;

  // Only files that change from `since` on count. `is_ours` is asked of each such file until it says yes.
  EventFiles(std::vector<Path> roots, Millis since, std::function<bool(const Path&)> is_ours)
      : roots_(std::move(roots)), since_(since), is_ours_(std::move(is_ours)) {}

  // A scalar is then given each of these names that is its tag, or the end of its directory and its tag.
  void prefer_names(std::vector<std::string> names) { preferred_ = std::move(names); }

  // The new scalars, as `scalar_lines` gives them. It looks for new files only now and then, or if this is the `last`.
  std::string read(bool last = false);

 private:
  struct Followed {
    output::EventFileReader reader;
    int64_t offset = 0;
    bool may_be_older = false;  // It was there at the first search, so an earlier reader may have had its beginning.
  };

  void search(const Path& root);
  std::string name_of(const Path& directory, const std::string& tag);

  std::vector<Path> roots_;
  std::vector<std::string> preferred_;
  Millis since_;
  std::function<bool(const Path&)> is_ours_;
  std::map<Path, Followed> files_;
  std::map<std::string, Path> first_directories_;  // By tag.
  std::chrono::steady_clock::time_point search_at_;
};

}  // namespace trainledger::local
