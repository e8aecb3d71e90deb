#include "services/codec/reader.h"

#include <fmt/core.h>

namespace trainledger::codec {

void refuse_value(std::string_view key, const char* wanted) {
  throw Error(Code::kBadRequest, fmt::format("{} must be {}", key, wanted));
}

void read_state(Element given, std::string_view kind, ObjectState& state) {
  if (kind.ends_with(names::kPod)) return read(given, "object", state.emplace<Pod>());
  if (kind == names::kEvent) return read(given, "object", state.emplace<Warning>());
  if (kind == names::kWorkload) return read(given, "object", state.emplace<Workload>());
  if (kind == names::kNode) return read(given, "object", state.emplace<Note>());
  state = tree_of(given);
}

}  // namespace trainledger::codec
