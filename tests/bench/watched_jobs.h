#pragma once

#include "services/engine/engine.h"
#include "tests/support/fixtures.h"

namespace trainledger::test {

// The lines that a cluster's watches would bring of jobs that run and succeed, with all that an API server adds.
class WatchedJobs {
 public:
  explicit WatchedJobs(int64_t pods);

  // The whole lives of `count` new jobs, which take each step one after the other.
  std::vector<std::string> next(int64_t count);

 private:
  std::vector<std::vector<std::string>> steps_;  // Of any job; what tells it apart is still to be filled in.
  int64_t pods_;
  int64_t jobs_ = 0;
  int64_t version_ = 0;
};

inline Json progress_report() {
  return yaml(R"(trainerStatus: {progressPercentage: 40, metrics: [{name: loss, value: "0.31"}],
                                 lastUpdatedTime: "2026-01-01T00:00:00Z"})");
}

// An observer's engine on a SQLite file, set up as for a cluster.
class Observer final : private engine::Backend {
 public:
  explicit Observer(const std::string& store_path);

  // Parses the lines and makes them durable, `batch` to a commit. Returns when no row is behind.
  void take(const std::vector<std::string>& lines, size_t batch = 100);
  storage::Store& store() { return *store_; }

 private:
  engine::Inputs advance(const engine::Round&) override { return {}; }
  Millis next_round() const override { return 0; }

  std::unique_ptr<storage::Store> store_;
  engine::VirtualClock clock_{kStart};
  engine::Engine engine_;
};

}  // namespace trainledger::test
