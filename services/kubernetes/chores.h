#pragma once

#include <set>

#include "services/engine/loop.h"
#include "services/kubernetes/client.h"

// A manager's writes that no job's or study's state calls for.
namespace trainledger::kubernetes {

// What the API server refuses for one job must not hold up the others. False if it did refuse.
bool for_one_job(const std::string& ns, const std::string& name, const std::function<void()>& write);

// Deletes TrainJobs that finished long enough ago, a few at a time.
class Expiry {
 public:
  // True if more are due.
  bool delete_jobs(Client& client, const storage::Store& store, const Settings& settings, Millis finished_before,
                   const std::stop_token& stop);

 private:
  std::set<std::string> accepted_;  // Not gone yet: a finalizer may hold them.
  std::set<std::string> asked_;     // Those, and the ones that were refused in this pass over all jobs.
};

struct Hooks {
  std::string configuration;               // The webhook configuration that is kept current; empty for none.
  std::function<std::string()> authority;  // Our CA certificate, if we serve TLS.
  std::function<std::string()> secret;     // With `authority`: what the API server is to show our hooks.
};

// Deletes expired jobs, publishes the hooks' authority and removes the finalizers of controllers that are gone.
class Chores {
 public:
  Chores(Client& client, const storage::Store& store, std::optional<Millis> ttl_after_finished, Hooks hooks)
      : client_(client), store_(store), ttl_(ttl_after_finished), hooks_(std::move(hooks)) {}

  bool are_due() const { return engine::wall_time() >= due_at_; }
  void make_due() { due_at_ = 0; }
  void run(engine::Loop& loop, bool manages_train_jobs, const std::stop_token& stop);

 private:
  Client& client_;
  const storage::Store& store_;
  std::optional<Millis> ttl_;
  Hooks hooks_;
  Expiry expiry_;
  bool more_have_expired_ = false;
  std::optional<bool> katib_released_;
  int64_t runtimes_released_ = -1;
  Millis due_at_ = 0;
};

}  // namespace trainledger::kubernetes
