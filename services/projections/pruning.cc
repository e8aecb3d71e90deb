#include "services/projections/pruning.h"

#include "services/model/strings.h"

namespace trainledger::projections {

void add_pruning_rows(const LogPruned& pruned, Position horizon, storage::Commit& commit) {
  for (const auto& [uid, kind, ns] : pruned.streams) {
    if (uid == kStoreStream || uid == kSettingsStream) continue;
    commit.pruned.push_back(uid);
    // So that a stale observation cannot bring it back.
    commit.routes[uid] = {uid, kind, ns, 0, /*gone=*/true};
  }
  for (const PrunedUsage& row : pruned.usage)
    commit.usage.push_back({row.stream, row.attempt, row.ns, row.kind, row.created_at, row.began, row.ended,
                            std::string(row.record.text())});
  for (const auto& [first, last] : pruned.holes) horizon = std::max(horizon, last);
  std::string& staged = commit.cursors[storage::kHorizonCursor];
  staged = std::to_string(std::max(horizon, parse_integer(staged).value_or(0)));
}

}  // namespace trainledger::projections
