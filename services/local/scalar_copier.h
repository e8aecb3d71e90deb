#pragma once

#include <set>
#include "services/local/event_files.h"
#include "services/local/output.h"

namespace trainledger::local {

// In a supervisor: copies the scalars of the event files that its processes write into a directory of output.
class ScalarCopier {
 public:
  ScalarCopier(const std::vector<std::string>& own, const std::vector<std::string>& shared, system::Path destination,
               pid_t command);

  // It does its work only once in a while, or if the processes have ended.
  void copy(bool finished);

 private:
  bool is_ours(const system::Path& file) const;

  std::vector<std::string> own_;
  std::vector<system::File> shared_;  // Each holds a lock, by which supervisors see one another.
  bool has_been_alone_ = true;
  bool finished_ = false;
  Millis started_at_;
  system::Path destination_;
  std::set<pid_t> processes_;  // All that were ever seen below us.
  EventFiles files_;
  std::optional<OutputWriter> writer_;
  Millis copied_at_;
};

}  // namespace trainledger::local
