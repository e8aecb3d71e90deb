#pragma once

#include "services/kubernetes/pod_log.h"
#include "services/kubernetes/watcher.h"
#include "services/output/reader.h"
#include "services/system/work_queue.h"
#include "storage/store.h"

namespace trainledger::kubernetes {

inline constexpr size_t kTailLines = 1000;

// One container whose output is wanted.
struct WantedLog {
  std::string stream;
  std::string pod_uid;
  LogQuery query;                                    // Its cursor is that of the samples in the log.
  std::optional<output::OutputReader::Rules> rules;  // If its samples are taken.
  bool kept = false;
};

// Streams containers' output into the store, and their samples into the log. One thread reads all open streams;
// whatever has to wait for the API server is done by a few others.
class LogFollower {
 public:
  struct Status {
    bool ended = false;
    int64_t restarts = 0;
    bool thinned = false;  // The job has used up its budget of samples.
  };

  LogFollower(Client& client, const storage::Store& store, Sink sink, storage::OutputBudget budget);
  ~LogFollower();

  // `describe` is called only for a container that is not followed yet.
  void follow(const std::string& key, Status status, const std::function<WantedLog()>& describe);
  bool has(const std::string& key);
  // The containers of other jobs are read to their end, and then forgotten.
  void keep_only(const std::function<bool(const std::string& stream)>& is_live);
  void stop();

 private:
  struct Followed;
  struct Reading;
  using Streams = std::vector<std::pair<std::shared_ptr<Followed>, Status>>;

  void run(const std::stop_token& stop);
  Streams start_due_work();
  bool read_streams(const Streams& streams);
  void work_on(Followed& followed, Status status, bool may_stream, const std::stop_token& stop);
  void catch_up(Followed& followed, Status status, bool may_stream, const std::stop_token& stop);
  bool prepare(Followed& followed);
  void read_whole(Followed& followed, Status status, bool previous, const std::stop_token& stop);
  void add_page(Followed& followed, Status status, LogPage page, engine::Inputs& inputs, bool is_last = false);
  void submit(Followed& followed, engine::Inputs inputs);

  Client& client_;
  const storage::Store& store_;
  Sink sink_;
  storage::OutputBudget budget_;
  size_t most_streams_;
  std::mutex mutex_;
  std::condition_variable_any wake_;
  bool has_news_ = false;
  std::map<std::string, std::shared_ptr<Followed>> followed_;
  std::map<std::string, std::set<std::string>> finished_;  // The keys, by job.
  system::WorkQueue requests_{6};
  std::jthread thread_;
};

}  // namespace trainledger::kubernetes
