#pragma once

#include <set>

#include "services/kubernetes/client.h"
#include "services/model/settings.h"
#include "storage/store.h"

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

// Lets the API server reach our hooks, and prove that it is the one that asks.
void publish_hooks(Client& client, const std::string& configuration_name, const std::string& authority,
                   const std::string& secret, const std::stop_token& stop);

// Trainer 2.1 and 2.2 hold a runtime that jobs use with a finalizer. Ours keep their own copy of it.
void release_runtime(Client& client, const std::string& path, const std::stop_token& stop);

}  // namespace trainledger::kubernetes
