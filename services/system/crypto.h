#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace trainledger::system {

std::string random_hex(size_t bytes);
std::string random_uuid();
std::string sha256_hex(std::string_view message);
std::string hmac_hex(std::string_view key, std::string_view message);

// Takes the same time wherever the two differ.
bool same_secret(std::string_view a, std::string_view b);

std::string base64_encode(std::string_view bytes);
std::optional<std::string> base64_decode(std::string_view encoded);

}  // namespace trainledger::system
