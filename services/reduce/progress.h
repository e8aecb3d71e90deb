#pragma once

#include "services/model/sample.h"

namespace trainledger::reduce {

// One "step=N/TOTAL" that a job counts by.
struct StepCounter {
  int64_t total = 0;
  int64_t step = 0;
  bool evaluation = false;
  bool per_epoch = false;  // It says nothing of the whole run.
  bool proven = false;     // It went on after a longer one had ended.

  using IsRecord = void;
  static void fields(auto& self, auto visit) {
    visit("evaluation", self.evaluation);
    visit("perEpoch", self.per_epoch);
    visit("proven", self.proven);
    visit("step", self.step);
    visit("total", self.total);
  }
  bool operator==(const StepCounter&) const = default;
};

// Tells the training's own count from those of slower ranks and of evaluations, since the pods last started.
struct Counters {
  StepCounter steps;
  StepCounter displaced;  // By a longer one, which may yet turn out to be an evaluation's.
  std::optional<int64_t> step;
  std::string leader;  // The process that gave that step.
  int64_t total_epochs = 0;
  int64_t epoch_percentage = 0;
  bool reports_percentage = false;

  using IsRecord = void;
  static void fields(auto& self, auto visit) {
    visit("displaced", self.displaced);
    visit("epochPercentage", self.epoch_percentage);
    visit("leader", self.leader);
    visit("reportsPercentage", self.reports_percentage);
    visit("step", self.step);
    visit("steps", self.steps);
    visit("totalEpochs", self.total_epochs);
  }
  bool operator==(const Counters&) const = default;
};

struct Progress {
  Sample latest;  // How far the job is, and the newest value of each metric.
  int64_t samples = 0;
  Millis heard_at = 0;
  // The first percentage of this run, from which the remaining time is estimated.
  int64_t first_percentage = 0;
  Millis first_at = 0;
  int64_t attempt = 0;
  Counters counters;
  std::map<std::string, int64_t> last_samples;  // Which sample last had each metric.

  struct Origin {
    std::string process;
    int64_t attempt = 0;
    bool reported = false;
    std::string_view objective;
  };
  void add(const Sample& sample, const Origin& origin);

  // The objective or loss whose latest value is NaN or infinite; empty if there is none.
  std::string diverged(std::string_view objective) const;

  using IsRecord = void;
  static void fields(auto& self, auto visit) {
    visit("attempt", self.attempt);
    visit("counters", self.counters);
    visit("firstAt", self.first_at);
    visit("firstPercentage", self.first_percentage);
    visit("heardAt", self.heard_at);
    visit("lastSamples", self.last_samples);
    visit("latest", self.latest);
    visit("samples", self.samples);
  }
  bool operator==(const Progress&) const = default;
};

}  // namespace trainledger::reduce
