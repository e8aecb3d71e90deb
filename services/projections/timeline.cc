#include "services/projections/timeline.h"

#include "services/codec/writer.h"
#include "services/model/mask.h"

namespace trainledger::projections {
namespace {

struct ShownEntry {
  std::string time;
  std::string type;
  std::string reason;
  std::string message;
  std::string pod;

  using IsRecord = void;
  static void fields(auto& self, auto visit) {
    visit("message", self.message, Spelling::kAlways);
    visit("pod", self.pod);
    visit("reason", self.reason, Spelling::kAlways);
    visit("time", self.time, Spelling::kAlways);
    visit("type", self.type, Spelling::kAlways);
  }
};

}  // namespace

void add_timeline_row(const Event& event, const std::vector<reduce::TimelineEntry>& timeline,
                      storage::HistoryRows& rows) {
  if (timeline.empty()) return;
  std::vector<ShownEntry> entries;
  entries.reserve(timeline.size());
  for (const auto& item : timeline)
    entries.push_back(
        {format_time(item.time), item.warning ? "Warning" : "Normal", item.reason, mask_text(item.message), item.pod});
  codec::write(rows.timeline.emplace_back(storage::TimelineRow{event.stream, event.position}).entries, entries);
}

}  // namespace trainledger::projections
