#pragma once

#include "services/local/kubelet.h"

namespace trainledger::local {

// Stands in for the API server, the JobSet controller, the scheduler and the kubelet. Its objects live in the log:
// it reads them from the jobs' state and changes them by reporting them as observed, so a crash loses none of its own.
class LocalBackend final : public engine::Backend {
 public:
  LocalBackend(const Machine& machine, const output::FailurePatterns& patterns)
      : machine_(machine), kubelet_(machine, patterns) {}

  engine::Inputs advance(const engine::Round& round) override;
  Millis next_round() const override { return next_round_; }

  bool current() const override { return caught_up_; }

 private:
  std::vector<const reduce::Job*> jobs_with_work(const engine::Round& round);
  bool run_pods(const engine::Round& round, const reduce::Job& job, engine::Inputs& inputs);
  bool control_job_set(const engine::Round& round, const reduce::Job& job, engine::Inputs& inputs);

  const Machine& machine_;
  Kubelet kubelet_;
  std::set<std::string> working_;  // The jobs that are active, or whose controller is due. The others cost nothing.
  std::map<std::string, Millis> controller_due_;  // By job.
  bool caught_up_ = false;                        // With the exits that happened while the service was down.
  Millis polled_at_ = 0;
  Millis next_round_ = 0;
};

}  // namespace trainledger::local
