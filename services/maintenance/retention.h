#pragma once

#include <condition_variable>
#include <thread>

#include "services/engine/loop.h"

namespace trainledger::maintenance {

struct RetentionPolicy {
  std::optional<Millis> age;
  std::optional<int64_t> store_bytes;
};

// A job or study that may go, and all that the log has of it.
struct Prunable {
  storage::JobRow row;
  std::vector<Position> positions;
  std::vector<std::string> pods;
  std::vector<storage::UsageRow> usage;
  int64_t bytes = 0;
};

// The next few that the policy lets go, oldest first. It only reads, so it runs away from the loop.
std::vector<Prunable> choose_prunable(const storage::Store& store, const RetentionPolicy& policy, Millis now);

// Stages the log.pruned event for those that nothing has happened to since, and returns them.
std::vector<Prunable> prune(engine::Engine& engine, std::vector<Prunable> chosen);

// Prunes on a thread of its own. `discard` removes what is kept of a job outside the store.
class Retention {
 public:
  Retention(const storage::Store& store, engine::Loop& loop, RetentionPolicy policy,
            std::function<void(const Prunable&)> discard);

 private:
  std::jthread thread_;
};

}  // namespace trainledger::maintenance
