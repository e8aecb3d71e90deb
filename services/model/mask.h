#pragma once

#include "services/model/json.h"

namespace trainledger {

inline constexpr const char* kMask = "***";

// True of HF_TOKEN, apiKey and db-password; false of TOKENIZER, max_tokens and eos_token_id.
bool looks_secret(std::string_view name);

// Hides the value in NAME=value, NAME: value and --name value where the name looks secret, and passwords in URLs.
std::string mask_text(std::string_view input);

// Does so for every string within `value`, and for env entries, arguments and map entries with such names.
void mask(Json& value);

inline Json masked(Json value) {
  mask(value);
  return value;
}

}  // namespace trainledger
