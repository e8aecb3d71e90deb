#pragma once

#include <simdjson.h>
#include <functional>
#include "services/json/json.h"

// JSON as simdjson reads it, before any tree is built.
namespace trainledger {

// An event wraps a manifest, which may itself be kMaxDepth deep.
inline constexpr int kDepthLimit = 2 * kMaxDepth;

// False if the input is not JSON. The element lasts only for the call, within which nothing else may be parsed.
bool visit_root(std::string_view input, const std::function<void(simdjson::dom::element)>& visit);

Json tree_of(simdjson::dom::element value);

// Appends the bytes that `dump` would give, mostly with no tree in between. Keys that `is_skipped` are left out of the
// outermost object.
void spell(std::string& out, simdjson::dom::element value, bool (*is_skipped)(std::string_view) = nullptr);

// Appends a JSON string.
void spell_text(std::string& out, std::string_view value);

}  // namespace trainledger
