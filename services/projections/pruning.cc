#include "services/projections/pruning.h"

#include "services/model/objects.h"
#include "services/model/strings.h"

namespace trainledger::projections {

void add_pruning_rows(const Event& event, Position horizon, storage::Commit& commit) {
  for (const Json& stream : field(event.body, "streams")) {
    const std::string& uid = text(field(stream, "uid"));
    if (uid == kStoreStream || uid == kSettingsStream) continue;
    commit.pruned.push_back(uid);
    // So that a stale observation cannot bring it back.
    commit.routes[uid] = {uid, kind_of(stream), text(field(stream, "namespace")), 0, /*gone=*/true};
  }
  for (const Json& row : field(event.body, "usage")) {
    commit.usage.push_back({text(field(row, "stream")), integer(field(row, "attempt")), text(field(row, "namespace")),
                            kind_of(row), integer(field(row, "createdAt")), integer(field(row, "began")),
                            integer(field(row, "ended")), dump(field(row, "record"))});
  }
  for (const Json& hole : field(event.body, "holes"))
    horizon = std::max(horizon, hole.is_array() && !hole.empty() ? integer(hole.back()) : 0);
  std::string& staged = commit.cursors[storage::kHorizonCursor];
  staged = std::to_string(std::max(horizon, parse_integer(staged).value_or(0)));
}

}  // namespace trainledger::projections
