#include "services/local/scalar_copier.h"

#include <fcntl.h>
#include <re2/re2.h>
#include "services/engine/clock.h"
#include "services/local/processes.h"
#include "services/model/strings.h"

namespace trainledger::local {
namespace {

bool has_open(const system::Path& process, const system::Path& file) {
  std::error_code gone, closed;
  for (std::filesystem::directory_iterator open(process / "fd", gone), end; !gone && open != end;
       open.increment(gone)) {
    if (std::filesystem::equivalent(open->path(), file, closed)) return true;
  }
  return false;
}

std::vector<system::Path> roots_of(const std::vector<std::string>& own, const std::vector<std::string>& shared) {
  std::vector<system::Path> roots(own.begin(), own.end());
  roots.insert(roots.end(), shared.begin(), shared.end());
  return roots;
}

}  // namespace

ScalarCopier::ScalarCopier(const std::vector<std::string>& own, const std::vector<std::string>& shared,
                           system::Path destination, pid_t command)
    : own_(own),
      started_at_(engine::wall_time()),
      destination_(std::move(destination)),
      processes_{command},
      files_(roots_of(own, shared), started_at_, [this](const system::Path& file) { return is_ours(file); }),
      copied_at_(started_at_) {
  for (const std::string& directory : shared) {
    struct flock lock{.l_type = F_RDLCK};
    ::fcntl(shared_.emplace_back(directory, O_RDONLY | O_DIRECTORY).get(), F_OFD_SETLK, &lock);
  }
}

// PyTorch and TensorFlow put the writer's process ID in a file's name. tensorboardX does not, but holds the file open.
bool ScalarCopier::is_ours(const system::Path& file) const {
  static const RE2 kWriter(R"(tfevents\.\d+\..*\.(\d+)\.\d+(\.\D.*)?$)");
  static const RE2 kCreation(R"(tfevents\.(\d+)\.)");
  const std::string name = file.filename();
  if (std::ranges::any_of(own_, [&](const std::string& root) { return file.string().starts_with(root + "/"); }))
    return true;
  pid_t writer = 0;
  if (RE2::PartialMatch(name, kWriter, &writer) && processes_.contains(writer)) return true;
  if (std::ranges::any_of(processes_,
                          [&](pid_t process) { return has_open("/proc/" + std::to_string(process), file); }))
    return true;
  // One that was closed before we looked is ours if nobody else can have made it.
  int64_t created = 0;
  if (!finished_ || !has_been_alone_ || writer != 0 || !RE2::PartialMatch(name, kCreation, &created) ||
      created < started_at_ / kSecond)
    return false;
  std::error_code error;
  const std::filesystem::directory_iterator processes("/proc", error);
  return std::none_of(begin(processes), end(processes),
                      [&](const auto& process) { return has_open(process.path(), file); });
}

void ScalarCopier::copy(bool finished) {
  constexpr Millis kInterval = 500;
  constexpr size_t kMostProcesses = 4096;
  finished_ = finished;
  for (const system::File& directory : shared_) {
    struct flock other{.l_type = F_WRLCK};
    if (::fcntl(directory.get(), F_OFD_GETLK, &other) == 0 && other.l_type != F_UNLCK) has_been_alone_ = false;
  }
  if (!finished && std::abs(engine::wall_time() - copied_at_) < kInterval) return;
  copied_at_ = engine::wall_time();
  if (processes_.size() > kMostProcesses) processes_.clear();
  for (const pid_t process : shared_.empty() ? std::vector<pid_t>() : descendants()) processes_.insert(process);
  const std::string lines = files_.read(finished);
  if (lines.empty()) return;
  if (!writer_) writer_.emplace(destination_, kUnreadSegments);
  writer_->append(lines);
}

}  // namespace trainledger::local
