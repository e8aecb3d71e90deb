#pragma once

#include "services/reduce/study_reduce.h"
#include "storage/store.h"

// The way from the log and its snapshots back to a job or study.
namespace trainledger::engine {

// A shorter stream folds faster than its snapshot would be written, and takes less room.
inline constexpr int64_t kEventsPerSnapshot = 256;

// A moment in the log: the last event within both limits.
struct Moment {
  Position position = storage::kEnd;
  Millis time = std::numeric_limits<Millis>::max();
};

template <class State>
struct Loaded {
  State state;         // Without a `uid` if the stream had no events of this kind by then.
  int64_t folded = 0;  // Events that were folded on top of the snapshot.
};

// A job or study as it was at `moment`: its snapshot, if that is usable, and the events after it.
template <class State>
Loaded<State> load(const storage::Store& store, const std::string& stream, Moment moment = {});

inline reduce::Job load_job(const storage::Store& store, const std::string& stream, Moment moment = {}) {
  return load<reduce::Job>(store, stream, moment).state;
}
inline reduce::Study load_study(const storage::Store& store, const std::string& stream, Moment moment = {}) {
  return load<reduce::Study>(store, stream, moment).state;
}

// The job as it was when it last had such a pod, for one that it has since let go of.
reduce::Job load_job_with_pod(const storage::Store& store, const std::string& stream, Position until,
                              const std::function<bool(const reduce::PodRecord&)>& is_wanted);

// Of every pod that the job ever had.
std::vector<std::string> pod_uids_of(const storage::Store& store, const std::string& stream);

// The UID of the study that this one takes up: the newest other of that name, if it had the same objective.
std::string warm_start_of(const storage::Store& store, const Metadata& study, const StudySpec& spec);

}  // namespace trainledger::engine
