#pragma once

#include "services/json/json.h"

namespace trainledger::render {

// Kubernetes's strategic merge, for the lists that a runtime patch can hold.
void strategic_merge(Json& target, const Json& patch);

// `wanted`, or that with a number if an entry of the list has it.
std::string unused_name(const Json& list, const std::string& wanted);

// Replaces the entry that has the same `key`, in its place, or adds one at the end.
void upsert(Json& list, Json item, std::string_view key = "name");

}  // namespace trainledger::render
