#pragma once

#include "services/reduce/reduce.h"
#include "storage/store.h"

// The way from the log to the tables that index it, and from both back to a job.
namespace trainledger::engine {

void add_history_rows(const Event& event, const reduce::History& history, storage::Commit& commit);
storage::JobRow job_row(const reduce::Job& job, bool live);

// A moment in the log: the last event within both limits.
struct Moment {
  Position position = storage::kEnd;
  Millis time = std::numeric_limits<Millis>::max();
};

struct LoadedJob {
  reduce::Job job;     // Without a `uid` if the stream had no events by then.
  int64_t folded = 0;  // Events that were folded on top of the snapshot.
};

// The job as it was at `moment`: its snapshot, if that is usable, and the events after it.
LoadedJob load_job(const storage::Store& store, const std::string& stream, Moment moment = {});

}  // namespace trainledger::engine
