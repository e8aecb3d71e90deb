#include "services/engine/imported.h"

#include "services/codec/events.h"

namespace trainledger::engine {

void for_each_import(const storage::Store& store, const std::string& study,
                     const std::function<void(const TrialImported&)>& visit) {
  constexpr size_t kPage = 500;
  for (auto page = store.stream_events(study, 0, kPage); !page.empty();
       page = store.stream_events(study, page.back().position, kPage)) {
    for (const LogRecord& record : page) {
      if (record.type != TrialImported::kType) continue;
      const Event event = codec::decode_event(record);
      if (const auto* imported = body_as<TrialImported>(event.body)) visit(*imported);
    }
  }
}

}  // namespace trainledger::engine
