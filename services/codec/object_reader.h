#pragma once

#include "services/json/elements.h"
#include "services/model/job_object.h"

// Kubernetes objects to values. They are others' to write, so nothing in them is refused.
namespace trainledger::codec {

using Element = simdjson::dom::element;

// A value that is missing or mistyped stays as it is.
template <class T>
void read_loosely(Element given, T& value);

// A key that begins with a slash is a JSON Pointer.
struct LooseFieldReader {
  simdjson::dom::object object;

  template <class T>
  void operator()(std::string_view key, T& value, Spelling spelling = Spelling::kOmitZero) const {
    Element given;
    if ((key.starts_with('/') ? object.at_pointer(key) : object.at_key(key)).get(given) != simdjson::SUCCESS) return;
    if constexpr (std::is_same_v<T, Millis> || std::is_same_v<T, std::optional<Millis>>) {
      if (spelling == Spelling::kTime || spelling == Spelling::kAnyTime) {
        if (given.is_string()) value = parse_time(std::string_view(given)).value_or(0);
        return;
      }
    }
    read_loosely(given, value);
  }
};

inline std::string spelt(Element given, bool (*is_skipped)(std::string_view) = nullptr) {
  thread_local std::string buffer;  // So that the text is allocated once, at its size.
  buffer.clear();
  spell(buffer, given, is_skipped);
  constexpr size_t kMostKeptBytes = size_t{64} << 10U;
  return buffer.size() > kMostKeptBytes ? std::exchange(buffer, {}) : buffer;
}

template <class T>
Parsed<T> parsed(Element given, bool (*is_skipped)(std::string_view) = nullptr) {
  T reading{};
  if constexpr (Record<T>) read_loosely(given, reading);
  return Parsed<T>(spelt(given, is_skipped), std::move(reading));
}

template <class T>
bool has_type_of(Element given) {
  if constexpr (std::is_same_v<T, std::string>) return given.is_string();
  if constexpr (std::is_same_v<T, int64_t>) return given.is_int64();
  if constexpr (std::is_same_v<T, bool>) return given.is_bool();
  return given.is_object();
}

template <class T>
void read_loosely(Element given, T& value) {
  if constexpr (requires { typename T::Reading; }) {
    value = parsed<typename T::Reading>(given);
  } else if constexpr (std::is_same_v<T, std::string>) {
    if (given.is_string()) value = std::string_view(given);
  } else if constexpr (std::is_arithmetic_v<T>) {
    if (has_type_of<T>(given)) value = T(given);
  } else if constexpr (Record<T>) {
    if (given.is_object()) T::fields(value, LooseFieldReader{simdjson::dom::object(given)});
  } else if constexpr (requires { value.has_value(); }) {
    if (has_type_of<typename T::value_type>(given)) read_loosely(given, value.emplace());
  } else if constexpr (requires { typename T::mapped_type; }) {
    if (!given.is_object()) return;
    for (const auto [name, member] : simdjson::dom::object(given)) read_loosely(member, value[std::string(name)]);
  } else if (given.is_array()) {
    const simdjson::dom::array items(given);
    value.reserve(items.size());
    for (const Element item : items) read_loosely(item, value.emplace_back());
  }
}

// With what depends on the job's kind.
Parsed<JobSpec> read_job_spec(Element job, Element spec, std::string_view kind);

template <class Spec, class Status>
void read_object(Element given, Object<Spec, Status>& object) {
  if (!given.is_object()) return;
  object.head = parsed<Identity>(given, [](std::string_view key) { return key == "spec" || key == "status"; });
  const LooseFieldReader read_field{simdjson::dom::object(given)};
  read_field("status", object.status);
  if constexpr (std::is_same_v<Spec, JobSpec>) {
    if (Element spec; given["spec"].get(spec) == simdjson::SUCCESS)
      object.spec = read_job_spec(given, spec, object.kind());
  } else {
    read_field("spec", object.spec);
  }
}

}  // namespace trainledger::codec
