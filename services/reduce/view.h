#pragma once

#include "services/reduce/attempts.h"

// Jobs as the REST API and `replay` show them (api/openapi.yaml). Secret-looking values are masked.
// A view depends on the job's own events alone, never on the present time.
namespace trainledger::reduce {

inline Json text_or_null(const std::string& value) { return value.empty() ? Json() : Json(value); }

Json job_view(const Job& job);
Json attempt_view(const Job& job, const Attempt& attempt);

// 0 for an attempt that has not ended.
Millis run_time_of(const Json& attempt_view);

// The objects that the job wants, those that were seen, and where they differ.
Json desired_view(const Job& job);

}  // namespace trainledger::reduce
