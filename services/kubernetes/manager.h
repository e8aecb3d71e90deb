#pragma once

#include "services/engine/loop.h"
#include "services/kubernetes/chores.h"
#include "services/kubernetes/stock_controller.h"

namespace trainledger::kubernetes {

struct ManagerOptions {
  std::optional<Millis> ttl_after_finished;
  std::string webhook_configuration;         // Whose caBundle and secret are kept current; empty for none.
  std::function<std::string()> authority;    // Our CA certificate, if we serve TLS.
  std::function<std::string()> hook_secret;  // With `authority`: what the API server is to show our hooks.
  Claim claim;
  bool train_jobs = true;
  std::vector<std::string> other_kinds;
  std::function<bool(const std::string& kind)> can_watch;  // All that one of those needs.
};

// Decides whether we are the controller, takes jobs over and hands them back, and sees that the chores are done.
class Manager {
 public:
  Manager(Client& client, const storage::Store& store, ManagerOptions options)
      : client_(client), store_(store), options_(std::move(options)), own_lease_(client, options_.claim) {}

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
  void save_changed_runtimes(engine::Loop& loop, const std::stop_token& stop);
  void do_chores(engine::Loop& loop, const std::stop_token& stop);
  void hand_back_jobs(engine::Loop& loop, const std::stop_token& deadline);
  void set_note(const std::string& note);

  Client& client_;
  const storage::Store& store_;
  ManagerOptions options_;
  OwnLease own_lease_;
  RivalLease lease_;
  Expiry expiry_;
  bool more_have_expired_ = false;
  int64_t runtimes_released_ = -1;
  std::atomic<Millis> decided_at_ = 0;
  std::atomic<bool> managing_ = false;
  std::set<std::string> snapshots_written_;
  int64_t runtimes_checked_ = -1;
  bool checked_during_backlog_ = false;
  bool snapshot_refused_ = false;
  Millis chores_due_ = 0;
  mutable std::mutex mutex_;
  std::vector<std::string> other_kinds_;
  RivalLease operator_lease_{kTrainingOperatorLease};
  StringMap rivals_;  // By kind: what shows that it has another controller.
  Millis rivals_checked_at_ = 0;
  std::string note_ = "not managing yet";
};

}  // namespace trainledger::kubernetes
