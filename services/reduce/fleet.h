#pragma once

#include <map>
#include "services/model/store_events.h"

// What all jobs have learned about the nodes.
namespace trainledger::reduce {

inline constexpr Millis kStrikeLife = 7 * kDay;
inline constexpr Millis kProbation = 7 * kDay;

struct Fleet {
  const std::map<std::string, NodeRecord>& records;  // By name.
  int64_t size = 0;                                  // How many nodes the cluster has; 0 if that is not known.
  int64_t not_ready = 0;
};

bool is_on_probation(const NodeRecord& record, Millis now);

// Nothing if the record has the strike already, or it no longer counts.
std::optional<NodeRecorded> record_of_strike(const Fleet& fleet, const std::string& node, const Strike& strike,
                                             Millis now);

// An operator's. A `duration` of 0 is until it is lifted.
NodeRecorded record_of_quarantine(const Fleet& fleet, const std::string& node, Millis duration, std::string reason,
                                  Millis now);
// It also pardons the node's strikes, and what single jobs hold against it.
inline NodeRecorded record_of_lifting(const std::string& node, Millis now) {
  return {NodeChange::kLifted, {.name = node, .cleared_at = now}};
}

}  // namespace trainledger::reduce
