#pragma once

#include "api/call.h"

namespace trainledger::api {

// The `points` parameter: the most that a series may have; 0 for all.
size_t most_points(const Call& call, size_t fallback);

// Adds each series of these rows to a JSON list that `body` ends in, with `more_fields` (such as `"trial":"a",`) in it.
// A series with too many points keeps its first, its last, and from equal stretches the lowest, the highest and one
// that is not finite.
void append_series(std::string& body, const std::vector<storage::CurveRow>& rows, size_t most,
                   std::string_view more_fields = "");

}  // namespace trainledger::api
