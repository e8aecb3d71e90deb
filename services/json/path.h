#pragma once

#include "services/json/json.h"

namespace trainledger {

// Whether a GJSON path, as in a trial's successCondition, leads to an object or to a list that is not empty.
// It knows keys, indexes, `#`, `#(query)`, `#(query)#`, `@this`, `[@this]` and `|`, and throws a BadRequest for the
// rest, whatever the value.
bool path_matches(const Json& value, std::string_view path);

}  // namespace trainledger
