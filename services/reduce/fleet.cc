#include "services/reduce/fleet.h"
#include <fmt/core.h>
#include <algorithm>

namespace trainledger::reduce {
namespace {

constexpr size_t kStrikesForQuarantine = 2;
constexpr size_t kMostStrikes = 64;
constexpr Millis kFirstQuarantine = kDay;
constexpr Millis kLongestQuarantine = 7 * kDay;
constexpr int64_t kNodesPerQuarantine = 10;

NodeRecord record_of(const Fleet& fleet, const std::string& node) {
  const auto found = fleet.records.find(node);
  return found == fleet.records.end() ? NodeRecord{node} : found->second;
}

bool has_room_for_quarantine(const Fleet& fleet, Millis now) {
  const auto held =
      std::ranges::count_if(fleet.records, [&](const auto& item) { return item.second.is_quarantined(now); });
  return fleet.size != 1 && held < std::max<int64_t>(fleet.size / kNodesPerQuarantine, 1);
}

}  // namespace

bool is_on_probation(const NodeRecord& record, Millis now) {
  return record.quarantine && record.quarantine->automatic && !record.is_quarantined(now) &&
         now < record.quarantine->until + kProbation;
}

std::optional<NodeRecorded> record_of_strike(const Fleet& fleet, const std::string& node, const Strike& strike,
                                             Millis now) {
  if (strike.at + kStrikeLife <= now) return std::nullopt;
  NodeRecord record = record_of(fleet, node);
  if (strike.at <= record.cleared_at || std::ranges::count(record.strikes, strike) > 0) return std::nullopt;
  std::erase_if(record.strikes, [&](const Strike& old) { return old.at + kStrikeLife <= now; });
  if (record.strikes.size() >= kMostStrikes) return std::nullopt;
  record.strikes.push_back(strike);

  const bool is_new = !record.quarantine || (!record.is_quarantined(now) && strike.at >= record.quarantine->until);
  const bool breaks_probation = is_on_probation(record, strike.at);
  if (!is_new || (!breaks_probation && record.strikes.size() < kStrikesForQuarantine) ||
      !has_room_for_quarantine(fleet, now))
    return NodeRecorded{NodeChange::kNoted, std::move(record)};

  record.terms = breaks_probation ? record.terms + 1 : 1;
  const Millis term = std::min(kFirstQuarantine << std::min<int64_t>(record.terms - 1, 8), kLongestQuarantine);
  record.quarantine = {now, now + term,
                       breaks_probation ? "a failure began on it during its probation"
                                        : fmt::format("{} failures began on it within a week", record.strikes.size()),
                       /*automatic=*/true};
  return NodeRecorded{NodeChange::kQuarantined, std::move(record)};
}

NodeRecorded record_of_quarantine(const Fleet& fleet, const std::string& node, Millis duration, std::string reason,
                                  Millis now) {
  NodeRecord record = record_of(fleet, node);
  record.quarantine = {now, duration == 0 ? 0 : now + duration, std::move(reason)};
  return {NodeChange::kQuarantined, std::move(record)};
}

}  // namespace trainledger::reduce
