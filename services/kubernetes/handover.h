#pragma once

#include "services/engine/loop.h"
#include "services/kubernetes/client.h"

namespace trainledger::kubernetes {

// Passes TrainJobs between Kubeflow's controller and us, so that each keeps the runtime that it began with.
class Handover {
 public:
  explicit Handover(Client& client) : client_(client) {}

  // Pins each job that the stock controller has seen to the runtime that it was given then.
  void take_over(engine::Loop& loop, const std::stop_token& stop);
  // The stock controller may return without notice. It would then use the live runtime, which is wrong only if that has
  // changed.
  void save_changed_runtimes(engine::Loop& loop, const std::stop_token& stop);
  // Has the next call of that try again what was refused.
  void retry_refused() {
    if (std::exchange(snapshot_refused_, false)) runtimes_checked_ = -1;
  }
  void hand_back(engine::Loop& loop, const std::stop_token& deadline);

 private:
  Client& client_;
  std::set<std::string> snapshots_written_;
  int64_t runtimes_checked_ = -1;
  bool checked_during_backlog_ = false;
  bool snapshot_refused_ = false;
};

}  // namespace trainledger::kubernetes
