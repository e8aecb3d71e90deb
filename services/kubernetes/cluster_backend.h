#pragma once

#include <list>

#include "services/engine/loop.h"
#include "services/kubernetes/executor.h"
#include "services/kubernetes/manager.h"
#include "services/kubernetes/output_collector.h"

namespace trainledger::kubernetes {

struct ClusterOptions {
  std::vector<std::string> namespaces;  // None is all.
  OutputOptions output;
  std::string katib_db_manager;          // HOST:PORT; empty to import nothing.
  std::optional<ManagerOptions> manage;  // Without it we only observe.
};

inline constexpr engine::Limits kClusterLimits{.jobs_before_eviction = 64, .large_job_pods = engine::kLargeJobPods};

// Names the cluster as a store's origin. Waits a little for an API server that is starting.
std::string cluster_origin(Client& client);

// Feeds the engine from a cluster's watches and, when managing, carries its effects to the API server.
class ClusterBackend final : public engine::Backend {
 public:
  ClusterBackend(Client& client, const storage::Store& store, const output::FailurePatterns& patterns,
                 ClusterOptions options);
  ~ClusterBackend() override { stop(); }

  void start(engine::Loop& loop);
  // Before the loop is stopped. Leaves the jobs so that the stock controller could go on with them.
  void stop(bool hand_back = true);

  engine::Inputs advance(const engine::Round& round) override;
  Millis next_round() const override { return 0; }
  bool current() const override;
  bool has_room() const override { return !executor_ || executor_->has_room(); }

  Position submit(engine::Inputs inputs);
  // While the result is kept, observations of this object are put down to `actor`. A watch may tell of a new object
  // before its creator has the answer.
  std::shared_ptr<void> attribute(const Json& object, const std::string& actor);
  bool watches(const std::string& ns) const;
  bool managing() const { return manager_ && manager_->managing(); }
  bool manages(const std::string& kind) const;
  engine::Platform::Health health() const;

 private:
  bool listed() const;
  void name_creators(engine::Inputs& inputs);
  void take_from_watch(engine::Inputs inputs);
  void take_from_executor(engine::Inputs inputs);
  bool can_watch(const std::string& kind) const;
  void take_up_after_downtime();
  engine::Inputs signs_of_life() const;
  void keep_time(const std::stop_token& stop);

  Client& client_;
  const storage::Store& store_;
  ClusterOptions options_;
  std::atomic<engine::Loop*> loop_ = nullptr;
  Sink sink_;
  std::mutex creators_mutex_;
  std::multimap<std::string, std::string> creators_;  // By object_key.
  std::list<Watcher> watchers_;
  OutputCollector collector_;
  std::optional<Executor> executor_;
  std::optional<Manager> manager_;
  std::vector<std::jthread> threads_;
};

}  // namespace trainledger::kubernetes
