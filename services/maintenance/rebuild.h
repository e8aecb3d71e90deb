#pragma once

#include "services/model/event.h"
#include "storage/store.h"

// The tables follow from the log, by one version of the reducer. They are made anew when that changes.
namespace trainledger::maintenance {

// Appends no event, so no job notices. If it is cut short, the next call begins again.
void rebuild_stale_tables(storage::Store& store, const std::vector<std::string>& metric_labels);

// From now on, a row of the store that cannot be read is served from a replay.
void replay_damaged_rows(storage::Store& store);

// Where a stream's snapshots are taken, and what becomes of them and their history, which can be long.
struct Snapshotting {
  std::optional<std::vector<Position>> positions;  // In order; without them, where a service would take them.
  std::function<void(storage::HistoryRows)> take;
};

// Every other row that follows from one stream, as of a position. Empty for one that is neither a job's nor a study's.
storage::Commit refold(const storage::Store& store, const std::string& stream, const Snapshotting& snapshots,
                       Position until = storage::kEnd);

// Calls `visit` with each page of all the jobs, or of all the studies.
void for_each_page(const storage::Store& store, bool studies,
                   const std::function<void(const std::vector<storage::JobRow>&)>& visit);

}  // namespace trainledger::maintenance
