#pragma once

#include "services/kubernetes/pod_log.h"
#include "services/kubernetes/watcher.h"
#include "services/output/patterns.h"
#include "services/output/reader.h"
#include "services/system/work_queue.h"

namespace trainledger::kubernetes {

// Brings pods' output into the log: the last lines of those that failed first, and the samples of the first rank
// and of a trial's primary pods.
class OutputCollector {
 public:
  OutputCollector(Client& client, const output::FailurePatterns& patterns, Sink sink, bool follow)
      : client_(client), patterns_(patterns), sink_(std::move(sink)), follow_(follow) {}

  // Both on the engine's thread.
  void look_at(const reduce::Job& job);
  void tick(const engine::Round& round);

  void stop();

 private:
  // One container whose samples are taken.
  struct Followed {
    std::string stream;
    std::string pod_uid;
    LogQuery query;  // Its cursor belongs to the task that reads.
    OutputReader reader;
    bool for_study = false;  // Then its end is logged, since the trial's result waits for that.
    std::atomic<bool> ended = false;
    std::atomic<bool> must_retry = false;
    std::atomic<int64_t> restarts = 0;
    int64_t restarts_read = 0;
  };

  // The pods of a trial's job, of which the watch has not told enough.
  struct Unheard {
    std::string target;
    Millis ask_at = 0;
  };

  void ask_for_pods(const std::string& stream, const std::string& target);
  void save_tail(const reduce::Job& job, const reduce::PodRecord& record);
  void follow(const reduce::Job& job, const reduce::PodRecord& record);
  void queue_read(const std::shared_ptr<Followed>& followed);
  void read_to_end(Followed& followed, const std::function<void()>& read, const std::stop_token& stop);
  void read_samples(Followed& followed, bool previous, bool finished, const std::stop_token& stop);

  Client& client_;
  const output::FailurePatterns& patterns_;
  Sink sink_;
  bool follow_;
  std::map<std::string, std::set<std::string>> tails_asked_;   // By job.
  std::map<std::string, std::shared_ptr<Followed>> followed_;  // By pod.
  std::map<std::string, Unheard> unheard_;                     // By job.
  Millis ticked_at_ = 0;
  system::WorkQueue tails_{2};
  system::WorkQueue reads_{2};
};

}  // namespace trainledger::kubernetes
