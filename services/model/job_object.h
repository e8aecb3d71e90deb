#pragma once

#include "services/model/job_set.h"

// What the core reads in a TrainJob, a job of replicas or a trial's batch Job, and the status that it gives one.
namespace trainledger {

struct RunPolicy {
  bool suspend = false;
  std::string managed_by;
  int64_t active_deadline_seconds = 0;
  int64_t backoff_limit = -1;
  std::string clean_pod_policy;
  int64_t ttl_seconds_after_finished = -1;

  using IsRecord = void;
  static void fields(auto& self, auto visit) {
    visit("activeDeadlineSeconds", self.active_deadline_seconds);
    visit("backoffLimit", self.backoff_limit);
    visit("cleanPodPolicy", self.clean_pod_policy);
    visit("managedBy", self.managed_by);
    visit("suspend", self.suspend);
    visit("ttlSecondsAfterFinished", self.ttl_seconds_after_finished);
  }
};

// The pods of one role, such as a PyTorchJob's Workers.
struct Replicas {
  const char* key;   // In the replica map.
  const char* type;  // In labels and host names, and the name of its replicated job.
  int64_t count;
  int64_t first_rank;
  std::string restart_policy;
  std::string main_container;

  bool restarts_in_place() const { return restart_policy == "OnFailure" || restart_policy == "Always"; }
};

// Which of its first replicas must succeed for a job to.
enum class SuccessRule { kAll, kAny, kFirst };

struct ElasticPolicy {
  std::optional<int64_t> min_replicas;

  using IsRecord = void;
  static void fields(auto& self, auto visit) { visit("minReplicas", self.min_replicas); }
};

struct JobSpec {
  RunPolicy policy;  // Wherever the job's kind has it.
  std::string runtime;
  JsonText runtime_patches;
  std::vector<NamedValue> trainer_env;
  int64_t trainer_nodes = 0;       // 0 leaves them to the runtime.
  bool lacks_run_policy = false;   // This and the rest are only of a job of replicas.
  std::vector<Replicas> replicas;  // In the order of their ranks.
  SuccessRule success_rule = SuccessRule::kAll;
  std::optional<ElasticPolicy> elastic;
  std::string nproc_per_node;

  int64_t total_replicas() const { return replicas.empty() ? 0 : replicas.back().first_rank + replicas.back().count; }
  bool has_master() const { return !replicas.empty() && replicas.front().type != std::string_view("worker"); }
  int64_t size() const { return replicas.empty() ? trainer_nodes : total_replicas(); }

  using IsRecord = void;
  static void fields(auto& self, auto visit) {
    visit("/runtimeRef/name", self.runtime);
    visit("/trainer/env", self.trainer_env);
    visit("/trainer/numNodes", self.trainer_nodes);
    visit("elasticPolicy", self.elastic);
    visit("nprocPerNode", self.nproc_per_node);
    visit("runtimePatches", self.runtime_patches);
  }
};

struct ReplicaCounts {
  int64_t active = 0;
  int64_t failed = 0;
  int64_t succeeded = 0;
  std::string selector;

  using IsRecord = void;
  static void fields(auto& self, auto visit) {
    visit("active", self.active);
    visit("failed", self.failed);
    visit("selector", self.selector);
    visit("succeeded", self.succeeded);
  }
  bool operator==(const ReplicaCounts&) const = default;
};

struct TrainerStatus {
  std::optional<int64_t> estimated_remaining_seconds;
  Millis updated_at = 0;
  std::vector<NamedValue> metrics;
  std::optional<int64_t> progress_percentage;

  using IsRecord = void;
  static void fields(auto& self, auto visit) {
    visit("estimatedRemainingSeconds", self.estimated_remaining_seconds);
    visit("lastUpdatedTime", self.updated_at, Spelling::kAnyTime);
    visit("metrics", self.metrics);
    visit("progressPercentage", self.progress_percentage);
  }
};

struct JobStatus {
  Conditions conditions;
  std::vector<JobCounts> jobs;
  JsonText trainer_status;
  std::map<std::string, ReplicaCounts> replicas;  // This and the times are only of a job of replicas.
  std::optional<Millis> started_at;
  std::optional<Millis> completed_at;

  using IsRecord = void;
  static void fields(auto& self, auto visit) {
    visit("completionTime", self.completed_at, Spelling::kAnyTime);
    visit("conditions", self.conditions);
    visit("jobsStatus", self.jobs);
    visit("replicaStatuses", self.replicas);
    visit("startTime", self.started_at, Spelling::kAnyTime);
    visit("trainerStatus", self.trainer_status);
  }
};

using JobObject = Object<JobSpec, JobStatus>;

}  // namespace trainledger
