#include "storage/store.h"

#include "services/model/error.h"
#include "services/model/strings.h"

namespace trainledger::storage {

void require_order(Position head, const Commit& commit) {
  for (const Event& event : commit.events) {
    if (commit.has_holes ? event.position <= head : event.position != head + 1)
      throw Error(Code::kConflict, "an event's position does not follow the head of the log");
    head = event.position;
  }
}

Position horizon_of(const Store& store) { return parse_integer(store.cursors()[kHorizonCursor]).value_or(0); }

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

bool Scope::admits(const std::string& ns, Millis created_at, const std::string& kind) const {
  const auto grants = [&](const std::string& key) {
    const auto found = namespaces.find(key);
    return found != namespaces.end() && created_at >= found->second;
  };
  return everything || grants(ns) || grants(kind + "/" + ns) || grants(kind + "/");
}

bool Scope::reaches(const std::string& ns) const {
  return everything || std::ranges::any_of(namespaces, [&](const auto& item) {
           return item.first == ns || item.first.ends_with('/') || item.first.ends_with("/" + ns);
         });
}

}  // namespace trainledger::storage
