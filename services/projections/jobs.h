#pragma once

#include "services/reduce/job.h"
#include "storage/store.h"

namespace trainledger::projections {

// `archived` are the attempts that were archived since the row was last written.
storage::JobRow job_row(const reduce::Job& job, const JobSummary& summary, bool live,
                        const std::vector<AttemptSummary>& archived);

JobSummary job_in(const storage::JobRow& row);
// Without its pods, which are most of a large job.
JobSummary job_without_pods_in(const storage::JobRow& row);

}  // namespace trainledger::projections
