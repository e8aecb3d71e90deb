#include "services/codec/reader.h"

#include <fmt/core.h>
#include <cmath>

namespace trainledger::codec {

void refuse_value(std::string_view key, const char* wanted) {
  throw Error(Code::kBadRequest, fmt::format("{} must be {}", key, wanted));
}

int64_t whole_number(Element given, std::string_view key) {
  if (given.is_int64()) return int64_t(given);
  constexpr double kLargestExact = 0x1p53;
  const auto number = value_of<double>(given, key, "a whole number");
  if (number != std::trunc(number) || std::abs(number) > kLargestExact) refuse_value(key, "a whole number");
  return static_cast<int64_t>(number);
}

void read_state(Element given, std::string_view kind, ObjectState& state) {
  if (kind.ends_with(names::kPod)) return read(given, "object", state.emplace<Pod>());
  if (kind == names::kEvent) return read(given, "object", state.emplace<Warning>());
  if (kind == names::kWorkload) return read(given, "object", state.emplace<Workload>());
  if (kind == names::kNode) return read(given, "object", state.emplace<Note>());
  state = tree_of(given);
}

}  // namespace trainledger::codec
