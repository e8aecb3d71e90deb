#include "services/json/json.h"

#include <fmt/core.h>

#include <algorithm>
#include <set>

namespace trainledger {
namespace {

const Json kNull;
const std::string kEmpty;

bool blank(const Json& value) { return value.empty() || (value.is_string() && text(value).empty()); }

void collect_differences(const Json& desired, const Json& observed, const std::string& path, Json& found) {
  if (desired == observed || (blank(desired) && blank(observed))) return;
  if ((desired.is_object() || desired.is_null()) && (observed.is_object() || observed.is_null())) {
    std::set<std::string> keys;
    for (const Json* side : {&desired, &observed}) {
      for (const auto& item : side->items()) keys.insert(item.key());
    }
    for (const auto& key : keys) {
      collect_differences(field(desired, key), field(observed, key), path.empty() ? key : path + "." + key, found);
    }
  } else if (desired.is_array() && observed.is_array() && desired.size() == observed.size()) {
    for (size_t i = 0; i < desired.size(); ++i) {
      collect_differences(desired[i], observed[i], fmt::format("{}[{}]", path, i), found);
    }
  } else {
    found.push_back({{"path", path}, {"desired", desired}, {"observed", observed}});
  }
}

}  // namespace

const Json& field(const Json& value, std::string_view key) {
  if (!value.is_object()) return kNull;
  const auto found = value.find(key);
  return found == value.end() ? kNull : *found;
}

const std::string& text(const Json& value) { return value.is_string() ? value.get_ref<const std::string&>() : kEmpty; }

std::string text_or(const Json& value, std::string_view fallback) {
  return text(value).empty() ? std::string(fallback) : text(value);
}

int64_t integer(const Json& value, int64_t fallback) {
  return value.is_number_integer() ? value.get<int64_t>() : fallback;
}

bool flag(const Json& value, bool fallback) { return value.is_boolean() ? value.get<bool>() : fallback; }

StringMap string_map(const Json& value) {
  StringMap map;
  if (!value.is_object()) return map;
  for (const auto& item : value.items()) map[item.key()] = text(item.value());
  return map;
}

bool holds(const Json& list, std::string_view item) {
  return std::any_of(list.begin(), list.end(), [&](const Json& candidate) { return text(candidate) == item; });
}

const Json& entry(const Json& list, std::string_view value, std::string_view key) {
  for (const Json& item : list) {
    if (text(field(item, key)) == value) return item;
  }
  return kNull;
}

Json* find_entry(Json& list, std::string_view value, std::string_view key) {
  for (Json& item : list) {
    if (text(field(item, key)) == value) return &item;
  }
  return nullptr;
}

Json pick(const Json& object, std::initializer_list<std::string_view> keys) {
  Json picked = Json::object();
  for (const auto key : keys) {
    if (const Json& value = field(object, key); !value.is_null()) picked[key] = value;
  }
  return picked;
}

std::string dump(const Json& value, int indent) {
  return value.dump(indent, ' ', false, Json::error_handler_t::replace);
}

void to_json(Json& out, const NamedValue& value) { out = {{"name", value.name}, {"value", value.value}}; }

Json differences(const Json& desired, const Json& observed, const std::string& path) {
  Json found = Json::array();
  collect_differences(desired, observed, path, found);
  return found;
}

}  // namespace trainledger
