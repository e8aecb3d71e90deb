#include "storage/store.h"

namespace trainledger::storage {

void scan(const Store& store, const std::string& stream, Position after,
          const std::function<bool(const Event&)>& visit) {
  constexpr size_t kPage = 256;
  while (true) {
    const auto page = stream.empty() ? store.events(after, kPage) : store.stream_events(stream, after, kPage);
    if (page.empty()) return;
    for (const Event& event : page) {
      if (!visit(event)) return;
    }

    after = page.back().position;
  }
}

bool Scope::admits(const std::string& ns, Millis created_at) const {
  const auto found = namespaces.find(ns);
  return everything || (found != namespaces.end() && created_at >= found->second);
}

}  // namespace trainledger::storage
