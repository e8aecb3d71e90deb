#pragma once

#include <functional>
#include <set>

#include "services/json/json.h"
#include "services/model/observation.h"
#include "tests/simulation/dice.h"

namespace trainledger::simulation {

// An API server with its watch history, and what runs beside it: the JobSet and Job controllers, a kubelet and the
// collector of garbage. Each JobSet or Job runs one pod for a few seconds.
class Cluster {
 public:
  explicit Cluster(Dice& dice) : dice_(dice) {}

  Millis now() const { return now_; }
  // One second passes, or more. With `faults`, a pod may fail or be evicted.
  void tick(bool faults, Millis duration = kSecond);
  bool is_busy() const;
  // The JobSet of this name is restarted every second, this often. Some of its pods are slow to go.
  void plan_restarts(const std::string& name, int64_t count) { planned_restarts_[name] = count; }

  // From then on there are three nodes, and with faults a pod may also hang or lose its node.
  void add_nodes();
  bool has_nodes() const { return has_nodes_; }
  // As the API server does for these DeleteOptions.
  void ask_to_delete(const std::string& kind, const std::string& name, const Json& options);
  // By job: the nodes that are still lost, on which a pod of it was deleted by force.
  const std::set<std::string>& unfenced_nodes_of(const std::string& job_uid) { return unfenced_[job_uid]; }

  // Null if the name is taken.
  Json create(Json object);
  const Json* find(const std::string& kind, const std::string& name) const;
  Json update(Json object);
  void remove(const std::string& kind, const std::string& name);

  const std::map<std::string, Json>& objects() const { return objects_; }
  int64_t version() const { return version_; }
  // By the kind that the log uses, and by version.
  const std::map<int64_t, Observation>& history(const std::string& kind) { return history_[kind]; }
  void forget_history() { history_.clear(); }

  // The objective's values that a pod has printed so far.
  const std::vector<double>& output_of(const std::string& pod_uid) { return output_[pod_uid]; }
  // The UIDs of a job's JobSets that ran to their end, and whether each succeeded.
  const std::map<std::string, bool>& endings_of(const std::string& job_uid) { return endings_[job_uid]; }
  // Whether that JobSet removed itself, by its TTL.
  bool has_expired(const std::string& uid) const { return expired_.contains(uid); }

 private:
  struct Run {
    std::string pod;
    int64_t seconds_left = 0;
    bool succeeded = false;
    bool hangs = false;
  };

  void record(Json& object, bool deleted);
  void collect_garbage();
  // False once there is nothing more to do for it.
  bool control(Json runner, Run& run, bool faults);
  void start_pod(const Json& runner, Run& run);
  void run_pod(Json pod, Run& run, bool faults);
  void restart(Json runner, Run& run);
  std::string node_for(const Json& runner);
  void set_ready(const std::string& node, bool ready);
  void let_deleted_objects_go();
  bool waits_for_lost_node(const Json& job_set) const;
  void finish(Json runner, bool succeeded);

  Dice& dice_;
  Millis now_ = 1'767'225'600'000;
  int64_t version_ = 0;
  std::map<std::string, Json> objects_;  // By "KIND/NAME"; there is one namespace.
  std::map<std::string, std::map<int64_t, Observation>> history_;
  std::map<std::string, Run> runs_;                          // By the key of the JobSet or Job.
  std::map<std::string, std::set<std::string>> dependents_;  // Keys by their owner's UID.
  std::set<std::string> present_uids_;
  std::set<std::string> gone_owners_;
  std::set<std::string> expired_;
  bool has_nodes_ = false;
  std::map<std::string, Millis> lost_nodes_;  // Until when.
  std::map<std::string, std::set<std::string>> unfenced_;
  std::map<std::string, int64_t> planned_restarts_;
  std::map<std::string, int64_t> terminating_;  // For how many more ticks, by the pod's name.
  std::map<std::string, std::vector<double>> output_;
  std::map<std::string, std::map<std::string, bool>> endings_;
};

inline const std::string& owner_of(const Json& object) {
  const Json& owners = field(field(object, "metadata"), "ownerReferences");
  return text(field(owners.empty() ? owners : owners.front(), "uid"));
}

}  // namespace trainledger::simulation
