#include "services/system/work_queue.h"

#include <spdlog/spdlog.h>

namespace trainledger::system {

WorkQueue::WorkQueue(size_t threads) {
  threads_.reserve(threads);
  for (size_t i = 0; i < threads; ++i) threads_.emplace_back([this](const std::stop_token& stop) { work(stop); });
}

void WorkQueue::add(const std::string& key, Task task) {
  const std::lock_guard lock(mutex_);
  if (!waiting_.insert_or_assign(key, std::move(task)).second || running_.contains(key)) return;
  order_.push_back(key);
  wake_.notify_one();
}

void WorkQueue::cancel(const std::string& prefix, const std::function<bool(const std::string&)>& keep) {
  const std::lock_guard lock(mutex_);
  for (auto next = waiting_.lower_bound(prefix); next != waiting_.end() && next->first.starts_with(prefix);) {
    next = keep(next->first.substr(prefix.size())) ? std::next(next) : waiting_.erase(next);
  }
}

size_t WorkQueue::waiting() const {
  const std::lock_guard lock(mutex_);
  return waiting_.size();
}

void WorkQueue::work(const std::stop_token& stop) {
  std::unique_lock lock(mutex_);
  while (wake_.wait(lock, stop, [&] { return !order_.empty(); }) && !stop.stop_requested()) {
    const std::string key = std::move(order_.front());
    order_.pop_front();
    if (running_.contains(key) || !waiting_.contains(key)) continue;
    const Task task = std::move(waiting_.extract(key).mapped());
    running_.insert(key);
    lock.unlock();
    try {
      task(stop);
    } catch (const std::exception& error) {
      if (!stop.stop_requested()) spdlog::warn("{}: {}", key, error.what());
    }
    lock.lock();
    running_.erase(key);
    if (waiting_.contains(key)) order_.push_back(key);
  }
}

}  // namespace trainledger::system
