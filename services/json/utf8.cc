#include "services/json/utf8.h"

#include <algorithm>
#include "services/json/json.h"

namespace trainledger {

std::string to_utf8(std::string_view bytes) {
  if (std::ranges::all_of(bytes, [](unsigned char c) { return c < 0x80; })) return std::string(bytes);
  return text(Json::parse(dump(bytes)));
}

std::string shorten(std::string_view input, size_t limit) {
  if (input.size() <= limit) return to_utf8(input);
  size_t end = limit - std::min<size_t>(limit, 3);
  while (end > 0 && (static_cast<unsigned char>(input[end]) & 0xC0U) == 0x80U) --end;
  return to_utf8(input.substr(0, end)) + "...";
}

}  // namespace trainledger
