#pragma once

#include <algorithm>
#include <array>
#include <optional>
#include <string_view>

namespace trainledger {

// A struct that lists its fields once, by key in alphabetical order, as `static void fields(auto& self, auto visit)`.
// The codec reads and writes it by that list. A key that is missing leaves its field at the default, so adding a field
// is no change of format.
template <class T>
concept Record = requires { typename T::IsRecord; };

// How a field is written.
enum class Spelling {
  kOmitZero,  // Left out while it has its type's zero value, which must then be its default.
  kAlways,
  kOrNull,   // Empty text is null.
  kTime,     // In RFC 3339; 0 is null.
  kAnyTime,  // In RFC 3339, even 0; left out if it is an optional that is not set.
};

// An enum with a function `names_of` that spells its values, in their order.
template <class E>
concept NamedEnum = std::is_enum_v<E> && requires(E value) { names_of(value); };

template <NamedEnum E>
const char* name_of(E value) {
  return names_of(value).at(static_cast<size_t>(value));
}

template <NamedEnum E>
std::optional<E> enum_named(std::string_view name) {
  constexpr auto kNames = names_of(E{});
  const auto found = std::ranges::find(kNames, name);
  return found == kNames.end() ? std::nullopt : std::optional(static_cast<E>(found - kNames.begin()));
}

}  // namespace trainledger
