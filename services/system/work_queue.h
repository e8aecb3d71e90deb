#pragma once

#include <condition_variable>
#include <deque>
#include <functional>
#include <map>
#include <set>
#include <string>
#include <thread>
#include <vector>

namespace trainledger::system {

// Tasks on a few threads. Of those with one key, one runs at a time and only the newest waits,
// so the queue is never longer than the number of keys.
class WorkQueue {
 public:
  using Task = std::function<void(const std::stop_token&)>;

  explicit WorkQueue(size_t threads);

  void add(const std::string& key, Task task);
  // Drops the waiting tasks whose keys start with `prefix`, unless `keep` says otherwise of the rest of the key.
  void cancel(const std::string& prefix, const std::function<bool(const std::string&)>& keep);
  size_t waiting() const;
  void stop() { threads_.clear(); }

 private:
  void work(const std::stop_token& stop);

  mutable std::mutex mutex_;
  std::condition_variable_any wake_;
  std::map<std::string, Task> waiting_;
  std::deque<std::string> order_;
  std::set<std::string> running_;
  std::vector<std::jthread> threads_;
};

}  // namespace trainledger::system
