#include "services/projections/timeline.h"

#include "services/model/mask.h"

namespace trainledger::projections {

void add_timeline_row(const Event& event, const std::vector<reduce::TimelineEntry>& timeline, storage::Commit& commit) {
  if (timeline.empty()) return;
  Json entries = Json::array();
  for (const auto& item : timeline) {
    entries.push_back({{"time", format_time(item.time)},
                       {"type", item.warning ? "Warning" : "Normal"},
                       {"reason", item.reason},
                       {"message", mask_text(item.message)}});
    if (!item.pod.empty()) entries.back()["pod"] = item.pod;
  }
  commit.timeline.push_back({event.stream, event.position, dump(entries)});
}

}  // namespace trainledger::projections
