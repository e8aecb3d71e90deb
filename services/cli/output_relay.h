#pragma once

#include <thread>

#include "services/cli/client.h"

namespace trainledger::cli {

// Copies a job's output to stdout, on a thread of its own, until the job ends. Each line gets `prefix`.
class OutputRelay {
 public:
  OutputRelay(const Client& client, JobName job, std::string prefix);

  bool has_ended() const { return has_ended_; }

 private:
  void relay(const std::stop_token& stop);
  void show(std::string_view bytes);

  Client client_;
  JobName job_;
  std::string prefix_;
  std::string unfinished_line_;
  size_t shown_ = 0;
  std::atomic<bool> has_ended_ = false;
  std::jthread thread_;
};

}  // namespace trainledger::cli
