#pragma once

#include <string>
#include <string_view>

namespace trainledger {

// Bytes that are not UTF-8 become U+FFFD.
std::string to_utf8(std::string_view bytes);

// At most `limit` bytes of valid UTF-8, ending in "..." if it was cut.
std::string shorten(std::string_view input, size_t limit);

}  // namespace trainledger
