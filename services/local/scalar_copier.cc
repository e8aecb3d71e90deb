#include "services/local/scalar_copier.h"

#include <re2/re2.h>
#include "services/engine/clock.h"
#include "services/local/processes.h"
#include "services/model/strings.h"

namespace trainledger::local {
namespace {

std::vector<system::Path> roots_of(const std::vector<std::string>& own, const std::vector<std::string>& shared) {
  std::vector<system::Path> roots(own.begin(), own.end());
  roots.insert(roots.end(), shared.begin(), shared.end());
  return roots;
}

}  // namespace

ScalarCopier::ScalarCopier(const std::vector<std::string>& own, const std::vector<std::string>& shared,
                           system::Path destination, pid_t command)
    : own_(own),
      has_shared_(!shared.empty()),
      destination_(std::move(destination)),
      processes_{command},
      files_(roots_of(own, shared), engine::wall_time(), [this](const system::Path& file) { return is_ours(file); }),
      copied_at_(engine::wall_time()) {}

// PyTorch and TensorFlow put the writer's process ID in a file's name. tensorboardX does not, but holds the file open.
bool ScalarCopier::is_ours(const system::Path& file) const {
  static const RE2 kWriter(R"(tfevents\.\d+\..*\.(\d+)\.\d+(\.\D.*)?$)");
  if (std::ranges::any_of(own_, [&](const std::string& root) { return file.string().starts_with(root + "/"); }))
    return true;
  if (pid_t writer = 0; RE2::PartialMatch(file.filename().string(), kWriter, &writer) && processes_.contains(writer))
    return true;
  for (const pid_t process : processes_) {
    std::error_code gone;
    for (std::filesystem::directory_iterator open("/proc/" + std::to_string(process) + "/fd", gone), end;
         !gone && open != end; open.increment(gone)) {
      if (std::error_code closed; std::filesystem::equivalent(open->path(), file, closed)) return true;
    }
  }
  return false;
}

void ScalarCopier::copy(bool finished) {
  constexpr Millis kInterval = 500;
  constexpr size_t kMostProcesses = 4096;
  if (!finished && std::abs(engine::wall_time() - copied_at_) < kInterval) return;
  copied_at_ = engine::wall_time();
  if (processes_.size() > kMostProcesses) processes_.clear();
  for (const pid_t process : has_shared_ ? descendants() : std::vector<pid_t>()) processes_.insert(process);
  const std::string lines = files_.read(finished);
  if (lines.empty()) return;
  if (!writer_) writer_.emplace(destination_, kUnreadSegments);
  writer_->append(lines);
}

}  // namespace trainledger::local
