#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

// A dozen fields are all that is needed, which is too little for a protobuf library and its compiler.
namespace trainledger::output::protobuf {

struct Field {
  uint64_t id = 0;
  uint64_t number = 0;
  std::string_view bytes;
};

inline std::optional<uint64_t> take_varint(std::string_view& bytes) {
  uint64_t value = 0;
  for (unsigned shift = 0; shift < 64 && !bytes.empty(); shift += 7) {
    const auto byte = static_cast<unsigned char>(bytes.front());
    bytes.remove_prefix(1);
    value |= uint64_t{byte & 0x7FU} << shift;
    if (byte < 0x80) return value;
  }
  return std::nullopt;
}

inline std::optional<Field> take_field(std::string_view& message) {
  enum { kVarint = 0, kEightBytes = 1, kCounted = 2, kFourBytes = 5 };
  const auto key = take_varint(message);
  if (!key) return std::nullopt;
  const uint64_t type = *key & 7U;
  const auto number = type == kVarint || type == kCounted ? take_varint(message)
                      : type == kEightBytes               ? std::optional<uint64_t>(8)
                      : type == kFourBytes                ? std::optional<uint64_t>(4)
                                                          : std::nullopt;
  if (number && type == kVarint) return Field{*key >> 3U, *number};
  if (!number || *number > message.size()) return std::nullopt;
  const Field field{*key >> 3U, 0, message.substr(0, *number)};
  message.remove_prefix(*number);
  return field;
}

inline Field field_of(std::string_view message, uint64_t id) {
  while (const auto field = take_field(message)) {
    if (field->id == id) return *field;
  }
  return {};
}

}  // namespace trainledger::output::protobuf
