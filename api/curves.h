#pragma once

#include "api/call.h"
#include "services/model/sample.h"

namespace trainledger::api {

// The `points` parameter: the most that a series may have; 0 for all.
size_t most_points(const Call& call, size_t fallback);

// The curves of one job, with `more_fields` (such as `"trial":"a",`) in each series.
struct WantedCurves {
  std::string job;
  std::string more_fields;
  std::vector<Sample> imported;  // In place of the job's own.
};

// {"series": [...]}, streamed if it is long. A series with over `most` points is thinned.
Response series_response(const storage::Store& store, std::vector<WantedCurves> wanted, const std::string& metric,
                         Position until, size_t most);

}  // namespace trainledger::api
