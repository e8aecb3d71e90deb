#pragma once

#include "services/reduce/job.h"
#include "storage/store.h"

namespace trainledger::projections {

// `archived` are the views of the attempts that were archived since the row was last written.
storage::JobRow job_row(const reduce::Job& job, const Json& view, bool live, const std::vector<Json>& archived);

}  // namespace trainledger::projections
