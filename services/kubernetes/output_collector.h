#pragma once

#include "services/kubernetes/log_follower.h"
#include "services/kubernetes/watcher.h"
#include "services/output/patterns.h"
#include "services/system/work_queue.h"

namespace trainledger::kubernetes {

struct OutputOptions {
  bool follow = true;
  storage::OutputBudget budget;
};

// Decides whose output is wanted: the first rank's and a trial's all along, every other pod's as it ends, and for the
// diagnosis the last lines of those that failed first or hang.
class OutputCollector {
 public:
  OutputCollector(Client& client, const storage::Store& store, const output::FailurePatterns& patterns,
                  const Sink& sink, OutputOptions options)
      : client_(client),
        patterns_(patterns),
        sink_(sink),
        follow_(options.follow),
        follower_(client, store, sink, options.budget) {}

  // Both on the engine's thread.
  void look_at(const reduce::Job& job);
  void tick(const engine::Round& round);

  void stop();

 private:
  // The pods of a trial's job, of which the watch has not told enough.
  struct Unheard {
    std::string target;
    Millis ask_at = 0;
  };

  void ask_for_pods(const std::string& stream, const std::string& target);
  void save_tail_of_failure(const reduce::Job& job, const reduce::PodRecord& record);
  void save_tail(const reduce::Job& job, const reduce::PodRecord& record, const std::string& occasion);
  void follow(const reduce::Job& job, const reduce::PodRecord& record);

  Client& client_;
  const output::FailurePatterns& patterns_;
  Sink sink_;
  bool follow_;
  std::map<std::string, std::set<std::string>> tails_asked_;  // By job.
  std::map<std::string, Unheard> unheard_;                    // By job.
  Millis ticked_at_ = 0;
  system::WorkQueue tails_{2};
  system::WorkQueue lists_{1};
  LogFollower follower_;
};

}  // namespace trainledger::kubernetes
