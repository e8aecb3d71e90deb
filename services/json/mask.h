#pragma once

#include "services/json/json.h"
#include "services/model/mask.h"

namespace trainledger {

// As `mask_text` for every string within `value`; and hides env entries, arguments and map entries with such names.
void mask(Json& value);

inline Json masked(Json value) {
  mask(value);
  return value;
}

}  // namespace trainledger
