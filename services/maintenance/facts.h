#pragma once

#include "services/model/job_summary.h"
#include "storage/store.h"

namespace trainledger::maintenance {

// What must hold of a job's stored rows whatever the fold does. It is read off the job's events directly.
class Facts {
 public:
  void add(const Event& event);

  // A sentence for each fact that the job's row and usage contradict.
  std::vector<std::string> contradictions(const storage::JobRow& row, const JobSummary& job,
                                          const std::vector<storage::UsageRow>& usage) const;

 private:
  Millis first_start_ = 0;
  int64_t job_set_restarts_ = 0;
  int64_t container_restarts_ = 0;  // The most of any one.
};

}  // namespace trainledger::maintenance
