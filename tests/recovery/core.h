#pragma once

#include "services/reduce/decide.h"
#include "services/reduce/fleet.h"
#include "services/reduce/reduce.h"
#include "tests/support/fixtures.h"

namespace trainledger::test {

// The reducers of one recovering TrainJob with the service's default settings, asked as the engine asks them.
// It keeps no log, so that a year takes seconds.
class Core {
 public:
  Core(int64_t ranks, int64_t cluster_nodes);

  Millis now = kStart;

  void observe(const Observation& seen);
  reduce::History fold(JobEvent body);
  // An empty reason is a node that is ready again.
  void set_node(const std::string& name, const Note& problem);
  void record_strikes();
  // Folds the decisions that are due, and says what the job then wants.
  reduce::Decision decide();

  // The effect creates it.
  Json create_job_set(const Effect& effect);
  Pod new_pod(int64_t rank);

  const reduce::Job& job() const { return job_; }
  int64_t quarantines() const { return quarantines_; }

 private:
  reduce::Fleet fleet() const;
  void show_nodes();

  reduce::Job job_;
  Position position_ = 0;
  int64_t cluster_nodes_;
  std::map<std::string, Note> node_problems_;
  std::map<std::string, NodeRecord> records_;
  int64_t quarantines_ = 0;
  int64_t made_ = 0;
};

}  // namespace trainledger::test
