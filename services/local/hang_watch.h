#pragma once

#include <sys/types.h>
#include <chrono>
#include <functional>
#include "services/system/files.h"

namespace trainledger::local {

// The supervisor's part in telling why a run hangs.
class HangWatch {
 public:
  HangWatch(system::Path run_directory, std::function<void()> copy_output)
      : run_directory_(std::move(run_directory)), copy_output_(std::move(copy_output)) {}

  // Called often.
  void look();
  // Before the run is stopped. A stopped process has yet to print its stacks, and is woken for that.
  void finish();

 private:
  void take_stacks_if_wanted();
  void take_stacks(bool of_stopped) const;

  system::Path run_directory_;
  std::function<void()> copy_output_;
  std::chrono::steady_clock::time_point next_look_;
  bool has_asked_for_stacks_ = false;
};

}  // namespace trainledger::local
