#pragma once

#include "services/model/mask.h"
#include "services/model/strings.h"

namespace trainledger::reduce {

// A message as it goes into a status condition, which anyone who can read the object sees.
inline std::string condition_message(std::string_view message) { return mask_text(shorten(message, 1024)); }

}  // namespace trainledger::reduce
