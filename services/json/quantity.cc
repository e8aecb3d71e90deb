#include "services/json/quantity.h"

#include <fmt/core.h>
#include <re2/re2.h>

#include <algorithm>

#include "services/model/strings.h"

namespace trainledger {
namespace {

__extension__ using Wide = __int128;

// Leaves room to add up a pod's containers without overflow.
constexpr int64_t kMaxMillis = INT64_MAX / 256;

}  // namespace

std::optional<int64_t> parse_quantity(const Json& quantity) {
  static const RE2 kPattern(R"(\+?(\d{0,18})(?:\.(\d{0,9}))?(?:([KMGTPE])i|([numkMGTPE])|[eE]([+-]?\d{1,2}))?)");
  std::string whole, fraction, binary, decimal, exponent;
  const std::string input = quantity.is_number() ? quantity.dump() : text(quantity);
  if (!RE2::FullMatch(input, kPattern, &whole, &fraction, &binary, &decimal, &exponent)) return std::nullopt;
  if (whole.empty() && fraction.empty()) return std::nullopt;

  Wide value = 0;
  for (const char digit : whole + fraction) value = value * 10 + (digit - '0');
  int power = 3 - static_cast<int>(fraction.size()) + (exponent.empty() ? 0 : std::stoi(exponent));
  if (!decimal.empty()) power += 3 * (static_cast<int>(std::string_view("num kMGTPE").find(decimal)) - 3);

  const Wide ceiling = Wide{1} << 110U;
  const size_t kibis = binary.empty() ? 0 : std::string_view("KMGTPE").find(binary) + 1;
  for (size_t i = 0; i < kibis && value < ceiling; ++i) value *= 1024;
  for (; power > 0 && value < ceiling; --power) value *= 10;
  for (; power < 0; ++power) value = (value + 9) / 10;
  if (value > kMaxMillis) return std::nullopt;
  return static_cast<int64_t>(value);
}

std::string format_quantity(int64_t millis, bool binary) {
  if (millis % 1000 != 0) return fmt::format("{}m", millis);
  int64_t amount = millis / 1000;
  std::string unit;
  for (const char* larger : {"Ki", "Mi", "Gi", "Ti"}) {
    if (!binary || amount == 0 || amount % 1024 != 0) break;
    amount /= 1024;
    unit = larger;
  }
  return fmt::format("{}{}", amount, unit);
}

int64_t requested(const Json& resources, std::string_view name) {
  const Json& request = field(resources, "requests", name);
  const Json& amount = request.is_null() ? field(resources, "limits", name) : request;
  return amount.is_null() ? 0 : parse_quantity(amount).value_or(0);
}

Gpus requested_gpus(const Json& resources) {
  for (const char* side : {"requests", "limits"}) {
    for (const auto& item : field(resources, side).items()) {
      if (!contains(lower(item.key()), "gpu")) continue;
      const int64_t count = whole_units(parse_quantity(item.value()).value_or(0));
      if (count > 0) return {item.key(), count};
    }
  }
  return {};
}

int64_t requested_by_pod(const Json& pod_spec, std::string_view name) {
  int64_t running = 0;
  int64_t starting = 0;
  for (const Json& container : field(pod_spec, "initContainers")) {
    const int64_t amount = requested(field(container, "resources"), name);
    starting = std::max(starting, running + amount);
    if (field(container, "restartPolicy") == "Always") running = std::min(running + amount, kMaxMillis);
  }
  for (const Json& container : field(pod_spec, "containers")) {
    running = std::min(running + requested(field(container, "resources"), name), kMaxMillis);
  }
  return std::max(running, starting);
}

}  // namespace trainledger
