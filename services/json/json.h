#pragma once

#include <cstdint>
#include <map>
#include <nlohmann/json.hpp>
#include <optional>
#include <string>
#include <string_view>
#include <vector>
#include "services/model/object.h"
#include "services/model/strings.h"

namespace trainledger {

// Objects keep their keys sorted, so equal values always print as equal bytes.
using Json = nlohmann::json;

// The readers below never throw: a missing or mistyped value reads as null, empty or the fallback.
const Json& field(const Json& value, std::string_view key);
template <class... Keys>
const Json& field(const Json& value, std::string_view key, std::string_view next, Keys... rest) {
  return field(field(value, key), next, rest...);
}
const std::string& text(const Json& value);
std::string text_or(const Json& value, std::string_view fallback);
int64_t integer(const Json& value, int64_t fallback = 0);
bool flag(const Json& value, bool fallback = false);
StringMap string_map(const Json& value);
bool holds(const Json& list, std::string_view item);

// The entry of a list whose `key` is `value`: null, or nullptr, if there is none.
const Json& entry(const Json& list, std::string_view value, std::string_view key = "name");
Json* find_entry(Json& list, std::string_view value, std::string_view key = "name");

// Copies those of `keys` that `object` has.
Json pick(const Json& object, std::initializer_list<std::string_view> keys);

inline constexpr int kMaxDepth = 64;

// Parses text from outside. Throws a BadRequest that names `what` if it is malformed or nested too deeply.
Json parse_json(std::string_view input, std::string_view what);

// Like Json::dump, but bytes that are not UTF-8 become U+FFFD.
std::string dump(const Json& value, int indent = -1);

// Between trees and the text in which the core carries them.
template <class T>
Json tree_of(const Parsed<T>& value) {
  return parse_json(value.text(), "a stored object");
}
template <class Spec, class Status>
Json tree_of(const Object<Spec, Status>& object) {
  return parse_json(object.text(), "a stored object");
}
inline JsonText text_of(const Json& value) { return JsonText(dump(value)); }

void to_json(Json& out, const NamedValue& value);

// Paths at which `observed` differs from `desired`, as {path, desired, observed}. Empty equals absent.
Json differences(const Json& desired, const Json& observed, const std::string& path = "");

}  // namespace trainledger

template <class T>
struct nlohmann::adl_serializer<std::optional<T>> {
  static void to_json(trainledger::Json& out, const std::optional<T>& value) {
    out = value ? trainledger::Json(*value) : trainledger::Json();
  }
};
