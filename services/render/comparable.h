#pragma once

#include "services/json/json.h"

namespace trainledger::render {

// An object, or a part of one, in one spelling of what an API server or a typed client may fill in or respell.
Json comparable(Json value, std::string_view key = "");

}  // namespace trainledger::render
