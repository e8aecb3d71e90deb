#pragma once

#include <charconv>
#include "services/codec/codec.h"
#include "services/json/elements.h"
#include "services/model/observation.h"
#include "services/model/time.h"

// Values to JSON text, with no tree in between. The bytes are those that `dump` would give.
namespace trainledger::codec {

template <class T>
void write(std::string& out, const T& value);

// Writes the fields of an object whose opening brace is there.
struct FieldWriter {
  std::string& out;

  template <class T>
  void operator()(const char* key, const T& value, Spelling spelling = Spelling::kOmitZero) const {
    if constexpr (std::is_same_v<T, std::optional<Millis>>) {
      if (spelling == Spelling::kAnyTime) return value ? (*this)(key, *value, spelling) : void();
    }
    if (spelling == Spelling::kOmitZero && is_zero(value)) return;
    out.append(out.back() == '{' ? "\"" : ",\"").append(key).append("\":");
    if (spelling != Spelling::kAlways && spelling != Spelling::kAnyTime && is_zero(value)) {
      out += "null";
    } else if constexpr (std::is_same_v<T, Millis>) {
      spelling == Spelling::kTime || spelling == Spelling::kAnyTime ? spell_text(out, format_time(value))
                                                                    : write(out, value);
    } else {
      write(out, value);
    }
  }

  template <class T>
  static bool is_zero(const T& value) {
    if constexpr (requires { value.is_null(); }) {
      return value.is_null();
    } else if constexpr (requires { value.empty(); }) {
      return value.empty();
    } else if constexpr (requires { value.has_value(); }) {
      return !value.has_value();
    } else {
      return value == T{};
    }
  }
};

template <class Map>
void write_map(std::string& out, const Map& map) {
  out += '{';
  for (const auto& [key, value] : map) {
    if (out.back() != '{') out += ',';
    if constexpr (std::is_integral_v<typename Map::key_type>) {
      spell_text(out, std::to_string(key));
    } else {
      write(out, key);
    }
    out += ':';
    write(out, value);
  }
  out += '}';
}

template <class T>
void write(std::string& out, const T& value) {
  if constexpr (std::is_same_v<T, std::string>) {
    spell_text(out, value);
  } else if constexpr (std::is_same_v<T, bool>) {
    out += value ? "true" : "false";
  } else if constexpr (std::is_same_v<T, int64_t>) {
    std::array<char, 20> digits{};
    out.append(digits.begin(), std::to_chars(digits.begin(), digits.end(), value).ptr);
  } else if constexpr (std::is_same_v<T, double>) {
    out += dump(value);
  } else if constexpr (requires { value.text(); }) {
    out += value.text();
  } else if constexpr (std::is_same_v<T, ObjectState>) {
    std::visit([&](const auto& state) { write(out, state); }, value);
  } else if constexpr (NamedEnum<T>) {
    spell_text(out, name_of(value));
  } else if constexpr (Record<T>) {
    out += '{';
    T::fields(value, FieldWriter{out});
    out += '}';
  } else if constexpr (requires { value.has_value(); }) {
    value ? write(out, *value) : void(out += "null");
  } else if constexpr (requires { typename T::mapped_type; }) {
    write_map(out, value);
  } else if constexpr (requires { value.second; }) {
    write(out, std::array{value.first, value.second});
  } else {
    out += '[';
    for (const auto& item : value) {
      if (out.back() != '[') out += ',';
      write(out, item);
    }
    out += ']';
  }
}

template <Record T>
std::string encode(const T& record) {
  std::string out;
  write(out, record);
  return out;
}

}  // namespace trainledger::codec
