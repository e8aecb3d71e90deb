#pragma once

#include "services/engine/backend.h"
#include "services/local/container_setup.h"
#include "services/local/sampler.h"
#include "services/output/patterns.h"

namespace trainledger::local {

// Runs the containers of scheduled pods, and reports how they fare. What it knows is in the log and on disk,
// so after a restart it goes on where it was.
class Kubelet {
 public:
  Kubelet(const Machine& machine, const output::FailurePatterns& patterns) : machine_(machine), patterns_(patterns) {}

  // Adds new samples and the pod's new state to `inputs`. True if the pod changed.
  bool sync(const engine::Round& round, const reduce::Job& job, const reduce::PodRecord& record,
            engine::Inputs& inputs);

  // Whether a container's exit had to wait for its output to be read, since this was last asked.
  bool take_backlog() { return std::exchange(backlog_, false); }

 private:
  struct Sync;

  // Only saves work: it may be lost at any time.
  struct Memo {
    std::map<std::string, Sampler> samplers;  // By the name of their output.
    Millis scanned_at = 0;
    int64_t launched_run = -1;
    Millis launched_at = 0;
    std::string hang;  // The occasion on which its stacks were asked for.
    Millis stacks_asked_at = 0;
    Millis last_line_at = 0;
  };

  void poll(const Sync& sync, Container& container);
  bool take_samples(const Sync& sync, const Container& container, bool finished);
  void save_output_if_hung(const Sync& sync);
  void start_next(const Sync& sync);
  void start(const Sync& sync, Container& container);
  Path run_directory(const Pod& pod, const Container& container) const;

  bool backlog_ = false;
  const Machine& machine_;
  const output::FailurePatterns& patterns_;
  std::map<std::string, std::map<std::string, Memo>> memos_;  // By pod and container.
};

// The pause before something that has failed `failures` times is tried again.
Millis back_off(int64_t failures);

}  // namespace trainledger::local
