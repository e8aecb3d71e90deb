#pragma once

#include <istream>

#include "storage/store.h"

// Reading a log from outside, and checking a store against its own log.
namespace trainledger::engine {

inline constexpr size_t kMaxRecordBytes = size_t{32} << 20U;
inline constexpr size_t kLargeJobPods = 128;

// Folds an exported log, or the output of `kubectl get --watch --output-watch-events -o json`,
// and returns the text of {"jobs": [...], "studies": [...]}. No effect runs.
std::string replay(std::istream& input, const std::string& name, Position until = storage::kEnd);

// Appends a whole exported log to an empty store, with the tables that follow from it. Returns the number of events.
Position import_log(std::istream& input, const std::string& name, storage::Store& store);

struct Verification {
  int64_t events = 0;
  int64_t jobs = 0;
  std::vector<std::string> problems;
  int64_t studies = 0;
  bool tables_checked = true;  // Not those of another release, which a service rebuilds when it opens the store.
};

// Compares every job's and study's stored state, snapshot and history with a fresh fold of its stream. A writer may be
// at work. The row of a live job with `large_job_pods` may be behind its pods (see `Thrift`).
Verification verify(const storage::Store& store, size_t large_job_pods = kLargeJobPods);

}  // namespace trainledger::engine
