#pragma once

#include "services/reduce/job.h"

namespace trainledger::reduce {

// From the summary's attempts and its `started_at`. Nothing until the job has run for some time.
std::optional<GoodputSummary> goodput_of(const Job& job, const JobSummary& summary);

}  // namespace trainledger::reduce
