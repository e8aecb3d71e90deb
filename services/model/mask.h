#pragma once

#include <string>
#include <string_view>

namespace trainledger {

inline constexpr const char* kMask = "***";

// True of HF_TOKEN, apiKey and db-password; false of TOKENIZER, max_tokens and eos_token_id.
bool looks_secret(std::string_view name);

// Rules out most text with one scan.
bool may_hold_secret(std::string_view input);

// Hides the value in NAME=value, NAME: value and --name value where the name looks secret, and passwords in URLs.
std::string mask_text(std::string_view input);

}  // namespace trainledger
