#pragma once

#include "services/model/event.h"
#include "storage/store.h"

// The tables follow from the log, by one version of the reducer. They are made anew when that changes.
namespace trainledger::maintenance {

// Appends no event, so no job notices. If it is cut short, the next call begins again.
void rebuild_stale_tables(storage::Store& store, const std::vector<std::string>& metric_labels);

// From now on, a row of the store that cannot be read is served from a replay.
void replay_damaged_rows(storage::Store& store);

// Every row that follows from one stream, as of a position. With the state's snapshot as of `snapshot_at`.
// Empty for a stream that is neither a job's nor a study's.
struct Refolded {
  storage::Commit rows;
  std::string state_at_snapshot;
};
// Curves can be long, so they are not among those rows, but go to `take_curves` a few at a time.
using CurveSink = std::function<void(std::vector<storage::CurveRow>)>;
Refolded refold(const storage::Store& store, const std::string& stream, const CurveSink& take_curves,
                Position until = storage::kEnd, Position snapshot_at = 0);

// Calls `visit` with each page of all the jobs, or of all the studies.
void for_each_page(const storage::Store& store, bool studies,
                   const std::function<void(const std::vector<storage::JobRow>&)>& visit);

}  // namespace trainledger::maintenance
