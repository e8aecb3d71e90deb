#pragma once

#include "services/codec/codec.h"
#include "services/codec/object_reader.h"
#include "services/json/elements.h"
#include "services/model/error.h"
#include "services/model/observation.h"
#include "services/model/strings.h"

// JSON text to values, with no tree in between.
namespace trainledger::codec {

[[noreturn]] void refuse_value(std::string_view key, const char* wanted);

// `key` is only for the message.
template <class T>
T value_of(Element given, std::string_view key, const char* wanted) {
  T value{};
  if (given.get(value) != simdjson::SUCCESS) refuse_value(key, wanted);
  return value;
}

// Also where it is spelt with a point, as 3.0 is.
int64_t whole_number(Element given, std::string_view key);

// Null leaves a value as it is.
template <class T>
void read(Element given, std::string_view key, T& value);

// An object's state has the type that its kind gives it.
void read_state(Element given, std::string_view kind, ObjectState& state);

struct FieldReader {
  simdjson::dom::object object;
  std::string_view skipped;

  template <class T>
  void operator()(std::string_view key, T& value, Spelling spelling = Spelling::kOmitZero) const {
    Element given;
    if (key == skipped || object.at_key(key).get(given) != simdjson::SUCCESS || given.is_null()) return;
    if constexpr (std::is_same_v<T, ObjectState>) {
      std::string kind;
      (*this)("kind", kind);
      read_state(given, kind, value);
    } else if constexpr (std::is_same_v<T, Millis>) {
      value = spelling == Spelling::kTime ? parse_time(value_of<std::string_view>(given, key, "a time")).value_or(0)
                                          : whole_number(given, key);
    } else if constexpr (std::is_same_v<T, std::optional<Millis>>) {
      (*this)(key, value.emplace(), spelling == Spelling::kAnyTime ? Spelling::kTime : spelling);
    } else {
      read(given, key, value);
    }
  }
};

template <NamedEnum E>
E read_enum(std::string_view name, std::string_view key) {
  const auto value = enum_named<E>(name);
  if constexpr (requires { E::kUnknown; }) return value.value_or(E::kUnknown);
  if (!value) refuse_value(key, "one of the words that this release knows");
  return *value;
}

template <class Map>
void read_map(Element given, std::string_view key, Map& map) {
  using Key = typename Map::key_type;
  for (const auto [name, member] : value_of<simdjson::dom::object>(given, key, "an object")) {
    if constexpr (std::is_integral_v<Key>) {
      read(member, key, map[parse_integer(name).value_or(0)]);
    } else if constexpr (NamedEnum<Key>) {
      read(member, key, map[read_enum<Key>(name, key)]);
    } else {
      read(member, key, map[Key(name)]);
    }
  }
}

template <class T>
void read(Element given, std::string_view key, T& value) {
  if (given.is_null()) return;
  if constexpr (std::is_same_v<T, std::string>) {
    value = value_of<std::string_view>(given, key, "text");
  } else if constexpr (std::is_same_v<T, int64_t>) {
    value = whole_number(given, key);
  } else if constexpr (std::is_arithmetic_v<T>) {
    value = value_of<T>(given, key, std::is_same_v<T, bool> ? "true or false" : "a number");
  } else if constexpr (requires { value.head; }) {
    read_object(given, value);
  } else if constexpr (requires { typename T::Reading; }) {
    read_loosely(given, value);
  } else if constexpr (NamedEnum<T>) {
    value = read_enum<T>(value_of<std::string_view>(given, key, "text"), key);
  } else if constexpr (Record<T>) {
    T::fields(value, FieldReader{value_of<simdjson::dom::object>(given, key, "an object")});
  } else if constexpr (requires { value.has_value(); }) {
    read(given, key, value.emplace());
  } else if constexpr (requires { typename T::mapped_type; }) {
    read_map(given, key, value);
  } else if constexpr (requires { value.second; }) {
    std::vector<typename T::first_type> both;
    read(given, key, both);
    if (both.size() != 2) refuse_value(key, "a pair");
    value = {both[0], both[1]};
  } else {
    for (const Element member : value_of<simdjson::dom::array>(given, key, "a list")) {
      typename T::value_type item{};
      read(member, key, item);
      value.insert(value.end(), std::move(item));
    }
  }
}

template <Record T>
T decode(std::string_view input, std::string_view skipped) {
  T record;
  const bool is_json = visit_root(input, [&](Element root) {
    T::fields(record, FieldReader{value_of<simdjson::dom::object>(root, "the record", "an object"), skipped});
  });
  if (!is_json) refuse_value("the record", "JSON");
  return record;
}

}  // namespace trainledger::codec
