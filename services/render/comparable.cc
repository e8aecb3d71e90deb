#include "services/render/comparable.h"

#include <algorithm>

#include "services/json/quantity.h"

namespace trainledger::render {

Json comparable(Json value, std::string_view key) {
  if (value.is_array()) {
    for (Json& item : value) item = comparable(std::move(item), key);
    if (key == "ports" || key == "volumes" || key == "volumeMounts" || key == "imagePullSecrets")
      std::sort(value.begin(), value.end());
  } else if (value.is_object()) {
    if (key == "ports") value.emplace("protocol", "TCP");
    const bool has_amounts = key == "requests" || key == "limits" || key == "minResources" || key == "overhead";
    for (const auto& item : value.items()) {
      const bool is_amount = has_amounts || item.key() == "sizeLimit" || item.key() == "divisor";
      const auto amount = is_amount ? parse_quantity(item.value()) : std::nullopt;
      item.value() = amount ? Json(format_quantity(*amount)) : comparable(std::move(item.value()), item.key());
    }
  }
  return value;
}

}  // namespace trainledger::render
