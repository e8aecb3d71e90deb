#pragma once

#include "services/json/json.h"
#include "services/model/error.h"

namespace trainledger::render {

// Checks `value` against a type of manifests.schema. Like an API server, it drops null fields;
// it also spells quantities as strings. Messages never repeat a free-text value, which may be secret.
FieldErrors check_schema(Json& value, std::string_view type);

}  // namespace trainledger::render
