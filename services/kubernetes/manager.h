#pragma once

#include "services/engine/loop.h"
#include "services/kubernetes/chores.h"
#include "services/kubernetes/handover.h"
#include "services/kubernetes/stock_controller.h"

namespace trainledger::kubernetes {

struct ManagerOptions {
  std::optional<Millis> ttl_after_finished;
  Hooks hooks;
  Claim claim;
  std::string own_image;
  bool train_jobs = true;
  std::vector<std::string> other_kinds;
  std::function<bool(const std::string& kind)> can_watch;  // All that one of those needs.
};

// Decides of which kinds we are the controller.
class Manager {
 public:
  Manager(Client& client, const storage::Store& store, ManagerOptions options)
      : client_(client),
        store_(store),
        options_(std::move(options)),
        own_lease_(client, options_.claim),
        handover_(client),
        chores_(client, store, options_.ttl_after_finished, options_.hooks) {}

  // Nothing is decided before `listed` says that the log has caught up with the cluster.
  void run(engine::Loop& loop, const std::function<bool()>& listed, const std::stop_token& stop);
  void hand_back(engine::Loop& loop);

  // False until the Lease has been looked at, and whenever that look is too old to act on.
  bool decided() const;
  bool managing() const { return managing_; }
  std::vector<std::string> other_kinds() const;
  std::string note() const;

 private:
  void decide(engine::Loop& loop, const std::stop_token& stop);
  // Returns what stands in the way, if anything does. With `stands_back`, no kind is ours.
  std::string decide_on_other_kinds(engine::Loop& loop, bool has_rival, bool stands_back, const std::stop_token& stop);
  std::string find_rival_for(const std::string& kind, const std::stop_token& stop);
  void take_over(engine::Loop& loop, const std::stop_token& stop);
  void set_note(const std::string& note);

  Client& client_;
  const storage::Store& store_;
  ManagerOptions options_;
  OwnLease own_lease_;
  RivalLease lease_;
  Handover handover_;
  Chores chores_;
  std::atomic<Millis> decided_at_ = 0;
  std::atomic<bool> managing_ = false;
  mutable std::mutex mutex_;
  std::vector<std::string> other_kinds_;
  RivalLease mpi_operator_lease_{names::kMpiOperator};
  RivalLease operator_lease_{kTrainingOperatorLease};
  StringMap rivals_;  // By kind: what shows that it has another controller.
  Millis rivals_checked_at_ = 0;
  std::string note_ = "not managing yet";
};

}  // namespace trainledger::kubernetes
