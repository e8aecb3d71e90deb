#include "storage/store.h"

#include "services/codec/events.h"
#include "services/model/error.h"
#include "services/model/strings.h"

namespace trainledger::storage {

void require_order(Position head, const Commit& commit) {
  for (const LogRecord& event : commit.events) {
    if (commit.has_holes ? event.position <= head : event.position != head + 1)
      throw Error(Code::kConflict, "an event's position does not follow the head of the log");
    head = event.position;
  }
}

Position horizon_of(const Store& store) { return parse_integer(store.cursors()[kHorizonCursor]).value_or(0); }

void scan_records(const Store& store, const std::string& stream, Position after,
                  const std::function<bool(const LogRecord&)>& visit) {
  // A frame is read once for each page that it has a part in, and those of many streams lie side by side.
  const size_t most = stream.empty() ? 8192 : 256;
  while (true) {
    const auto page = stream.empty() ? store.events(after, most) : store.stream_events(stream, after, most);
    if (page.empty()) return;
    for (const LogRecord& event : page) {
      if (!visit(event)) return;
    }

    after = page.back().position;
  }
}

void scan(const Store& store, const std::string& stream, Position after,
          const std::function<bool(const Event&)>& visit) {
  scan_records(store, stream, after, [&](const LogRecord& record) { return visit(codec::decode_event(record)); });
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
