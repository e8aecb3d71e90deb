#pragma once

#include "services/model/phases.h"
#include "services/model/record.h"
#include "services/model/strings.h"
#include "services/model/time.h"

namespace trainledger {

// A reason, its explanation, and since when it holds.
struct Note {
  std::string reason;
  std::string message;
  Millis since = 0;

  using IsRecord = void;
  static void fields(auto& self, auto visit) {
    visit("message", self.message);
    visit("reason", self.reason);
    visit("since", self.since);
  }
  bool operator==(const Note&) const = default;
};

// How one run of a container ended.
struct Exit {
  int64_t code = 0;
  std::string reason;
  std::string message;
  Millis started_at = 0;
  Millis finished_at = 0;

  using IsRecord = void;
  static void fields(auto& self, auto visit) {
    visit("code", self.code);
    visit("finishedAt", self.finished_at);
    visit("message", self.message);
    visit("reason", self.reason);
    visit("startedAt", self.started_at);
  }
  bool operator==(const Exit&) const = default;
};

// It has ended if `exit` is set, runs if `running_since` is, and otherwise waits.
struct Container {
  std::string name;
  std::string image;
  bool init = false;
  bool sidecar = false;  // An init container that runs beside the others.
  Note waiting;
  Millis running_since = 0;
  std::optional<Exit> exit;
  std::optional<Exit> last_exit;
  int64_t restarts = 0;

  using IsRecord = void;
  static void fields(auto& self, auto visit) {
    visit("exit", self.exit);
    visit("image", self.image);
    visit("init", self.init);
    visit("lastExit", self.last_exit);
    visit("name", self.name);
    visit("restarts", self.restarts);
    visit("runningSince", self.running_since);
    visit("sidecar", self.sidecar);
    visit("waiting", self.waiting);
  }
  bool operator==(const Container&) const = default;
};

// All that the log keeps of a Pod.
struct Pod {
  std::string uid;
  std::string name;
  std::string job_set;  // Its UID.
  std::string replicated_job;
  int64_t job_index = 0;
  int64_t index = 0;    // Its rank: within its Job, or within a whole job of replicas.
  int64_t restart = 0;  // The JobSet's count of restarts when the pod was made.
  std::string node;
  PodPhase phase = PodPhase::kUnset;
  Millis created_at = 0;
  Millis scheduled_at = 0;
  Millis deleting_at = 0;  // When its deletion was asked for.
  int64_t cpu_millis = 0;
  int64_t memory_bytes = 0;
  int64_t gpus = 0;
  std::string gpu_resource;
  Note unscheduled;
  Note disruption;  // Something outside the pod ended it: an eviction, a preemption, a lost node.
  std::vector<Container> containers;
  bool unnumbered = false;  // It is one of a job's replicas, and lacks the label that says which.

  int64_t job_restart = 0;           // How often its own Job had been restarted.
  bool sandbox_ready = false;        // Its volumes and network are set up, and it waits only for its containers.
  Millis frozen_since = 0;           // Locally: one of its processes is stopped, as by SIGSTOP.
  std::vector<std::string> devices;  // Locally: its GPUs, as CUDA_VISIBLE_DEVICES names them.

  bool ended() const { return phase == PodPhase::kSucceeded || phase == PodPhase::kFailed; }

  using IsRecord = void;
  static void fields(auto& self, auto visit) {
    visit("containers", self.containers);
    visit("cpuMillis", self.cpu_millis);
    visit("createdAt", self.created_at);
    visit("deletingAt", self.deleting_at);
    visit("devices", self.devices);
    visit("disruption", self.disruption);
    visit("frozenSince", self.frozen_since);
    visit("gpuResource", self.gpu_resource);
    visit("gpus", self.gpus);
    visit("index", self.index);
    visit("jobIndex", self.job_index);
    visit("jobRestart", self.job_restart);
    visit("jobSet", self.job_set);
    visit("memoryBytes", self.memory_bytes);
    visit("name", self.name);
    visit("node", self.node);
    visit("phase", self.phase);
    visit("replicatedJob", self.replicated_job);
    visit("restart", self.restart);
    visit("sandboxReady", self.sandbox_ready);
    visit("scheduledAt", self.scheduled_at);
    visit("uid", self.uid);
    visit("unnumbered", self.unnumbered);
    visit("unscheduled", self.unscheduled);
  }
  bool operator==(const Pod&) const = default;
};

}  // namespace trainledger
