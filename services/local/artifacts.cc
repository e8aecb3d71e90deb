#include "services/local/artifacts.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>

#include "services/code/unpack.h"
#include "services/json/utf8.h"

namespace trainledger::local {
namespace {

constexpr size_t kArtifactBlockBytes = size_t{256} << 10U;

struct Place {
  std::string prefix;
  Path directory;
};

// Of two files with one path, the earlier place's counts.
std::vector<Place> places_of(const Directory& directory, const reduce::Job& job) {
  const auto& all = job.job_set.spec->replicated_jobs;
  const std::string first = or_else(job.job_set.trainer().name, all.empty() ? "" : all.front().name) + "-0-0";
  std::vector<Place> places = {{"", directory.results(job.uid)}, {"", directory.work(job.uid, first)}};
  std::set<Path> others;
  std::error_code missing;
  for (const auto& rank : std::filesystem::directory_iterator(directory.work(job.uid), missing)) {
    if (!rank.is_symlink() && rank.path() != places[0].directory && rank.path() != places[1].directory)
      others.insert(rank.path());
  }
  for (const Path& other : others) places.push_back({other.filename().string() + "/", other});
  return places;
}

}  // namespace

std::vector<engine::Artifact> artifacts_of(const Directory& directory, const reduce::Job& job, size_t limit) {
  namespace fs = std::filesystem;
  std::map<std::string, engine::Artifact> found;
  for (const auto& [prefix, root] : places_of(directory, job)) {
    const code::UnpackedFiles unpacked(root);
    std::error_code error;
    for (fs::recursive_directory_iterator next(root, fs::directory_options::skip_permission_denied, error), end;
         !error && next != end && found.size() < limit; next.increment(error)) {
      const std::string name = next->path().filename(), path = next->path().native().substr(root.native().size() + 1);
      if (name == "__pycache__" || name.starts_with(".trainledger-")) {
        next.disable_recursion_pending();
      } else if (struct stat status{}; ::lstat(next->path().c_str(), &status) == 0 && S_ISREG(status.st_mode) &&
                                       !unpacked.has(path, system::modified_at(status))) {
        // A name that is not text cannot be asked for, so it is listed without a size.
        const auto bytes = to_utf8(path) == path ? std::optional<int64_t>(status.st_size) : std::nullopt;
        found.emplace(prefix + path, engine::Artifact{prefix + path, next->path(), bytes, system::modified_at(status)});
      }
    }
  }
  std::vector<engine::Artifact> artifacts;
  artifacts.reserve(found.size());
  for (auto& [path, artifact] : found) artifacts.push_back(std::move(artifact));
  return artifacts;
}

std::function<std::string()> read_artifact(const Directory& directory, const reduce::Job& job,
                                           const std::string& path) {
  for (const auto& [prefix, root] : places_of(directory, job)) {
    if (!path.starts_with(prefix)) continue;
    const std::string within = path.substr(prefix.size());
    const auto file = std::make_shared<system::File>(
        system::open_beneath(system::File(root, O_RDONLY | O_DIRECTORY | O_NOFOLLOW), within, O_RDONLY | O_NONBLOCK));
    if (struct stat status{}; !*file || ::fstat(file->get(), &status) != 0 || !S_ISREG(status.st_mode)) continue;
    return [file] {
      auto block = file->read(kArtifactBlockBytes);
      if (!block) throw Error(Code::kUnavailable, "the artifact cannot be read");
      return std::move(*block);
    };
  }
  throw Error(Code::kNotFound,
              fmt::format("job {}/{} has no artifact \"{}\"", job.ns(), job.name(), shorten(path, 200)));
}

}  // namespace trainledger::local
