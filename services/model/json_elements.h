#pragma once

#include <simdjson.h>
#include <functional>
#include "services/model/json.h"

// JSON as simdjson reads it, before any tree is built.
namespace trainledger {

// An event wraps a manifest, which may itself be kMaxDepth deep.
inline constexpr int kDepthLimit = 2 * kMaxDepth;

// False if the input is not JSON. The element lasts only for the call, within which nothing else may be parsed.
bool visit_root(std::string_view input, const std::function<void(simdjson::dom::element)>& visit);

Json tree_of(simdjson::dom::element value);

}  // namespace trainledger
