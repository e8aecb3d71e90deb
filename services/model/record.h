#pragma once

#include "services/model/json.h"

namespace trainledger {

// A struct that lists its fields once, as `static void fields(auto& self, auto visit)`, converts to and from JSON.
// Zero values are left out, so every field's default must be its zero value, and adding a field is no format change.
template <class T>
concept Record = requires { typename T::IsRecord; };

}  // namespace trainledger

template <trainledger::Record T>
struct nlohmann::adl_serializer<T> {
  static void to_json(trainledger::Json& out, const T& record) {
    out = trainledger::Json::object();
    T::fields(record, [&]<class Value>(const char* name, const Value& value) {
      if (!(value == Value{})) out[name] = value;
    });
  }

  static void from_json(const trainledger::Json& in, T& record) {
    T::fields(record, [&]<class Value>(const char* name, Value& value) {
      const trainledger::Json& stored = trainledger::field(in, name);
      if constexpr (std::is_same_v<Value, trainledger::Json>) {
        value = stored;
      } else if constexpr (requires { value.has_value(); }) {
        if (!stored.is_null()) value = stored.get<typename Value::value_type>();
      } else if (!stored.is_null()) {
        stored.get_to(value);
      }
    });
  }
};

template <class T>
struct nlohmann::adl_serializer<std::optional<T>> {
  static void to_json(trainledger::Json& out, const std::optional<T>& value) {
    out = value ? trainledger::Json(*value) : trainledger::Json();
  }
};
