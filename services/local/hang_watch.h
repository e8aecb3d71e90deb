#pragma once

#include <chrono>
#include "services/system/files.h"

namespace trainledger::local {

// The supervisor's part in telling why a run hangs.
class HangWatch {
 public:
  explicit HangWatch(system::Path run_directory) : run_directory_(std::move(run_directory)) {}

  // Called often.
  void look();
  // A stopped process has yet to print the stacks that it was asked for.
  void let_stopped_processes_answer() const;

 private:
  system::Path run_directory_;
  std::chrono::steady_clock::time_point next_look_;
  bool has_asked_for_stacks_ = false;
};

}  // namespace trainledger::local
