#pragma once

#include "services/json/json.h"

namespace trainledger {

// As `parse_json`, but without any `metadata.managedFields`, which are half of what an API server sends.
Json parse_api_json(std::string_view input, std::string_view what);

bool is_json(std::string_view input);

// Nothing, where `parse_json` would throw or would have to look closer.
std::optional<Json> try_parse_json(std::string_view input);

}  // namespace trainledger
