#pragma once

#include "services/engine/clock.h"
#include "services/kubernetes/watcher.h"
#include "services/system/work_queue.h"

namespace trainledger::kubernetes {

// Carries effects to the API server. What comes of them returns to the engine as observations and results.
class Executor {
 public:
  // `head` is that of the log, as earlier runs have left it.
  Executor(Client& client, Sink sink, Position head, std::string own_image)
      : client_(client), sink_(std::move(sink)), first_head_(head), own_image_(std::move(own_image)) {}

  // On the engine's thread. Queues the round's effects, and drops those that wait but are no longer wanted.
  void carry_out(const engine::Round& round, bool train_jobs, const std::vector<std::string>& other_kinds = {});
  bool has_room() const { return queue_.waiting() < 4 * kThreads; }
  void stop() { queue_.stop(); }

 private:
  static constexpr size_t kThreads = 8;

  struct Order {
    Effect effect;
    Manifest owner;         // The job or study.
    Conditions conditions;  // Its present ones.
    bool is_fresh = false;  // No controller can have made anything for it before this run did.
  };

  void enqueue(Order order);
  void execute(const Order& order, const std::stop_token& stop);
  Json create(const Order& order, const std::stop_token& stop);
  Json prepare_trial_job(const Order& order, const std::stop_token& stop);
  void create_secret(const Order& order, const std::stop_token& stop);
  void delete_child_jobs(const Order& order, const std::stop_token& stop);
  std::string uid_if_owned(const Order& order, const std::stop_token& stop);
  Json change(const Order& order, const std::stop_token& stop);
  void announce(const Order& order, const std::stop_token& stop);

  Client& client_;
  Sink sink_;
  Position first_head_;
  std::string own_image_;
  Millis started_at_ = whole_seconds(engine::wall_time());  // As creation times are.
  std::mutex mutex_;
  std::set<std::string> may_have_secret_;  // Unfinished jobs for which one was sent, and not refused.
  system::WorkQueue queue_{kThreads};
};

}  // namespace trainledger::kubernetes
