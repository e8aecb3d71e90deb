#pragma once

#include "services/reduce/study_reduce.h"
#include "storage/store.h"

// The way from the log and its snapshots back to a job or study.
namespace trainledger::engine {

// A shorter stream folds faster than its snapshot would be written, and takes less room.
inline constexpr int64_t kEventsPerSnapshot = 256;

// An observation or the deletion of a pod, of whichever kind of job.
inline bool is_about_pod(const Event& event) { return kind_of(event.body).ends_with(names::kPod); }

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

// The job as it was when it last had such a pod, for one that it has since let go of.
reduce::Job load_job_with_pod(const storage::Store& store, const std::string& stream, Position until,
                              const std::function<bool(const reduce::PodRecord&)>& is_wanted);

// Of every pod that the job ever had.
std::vector<std::string> pod_uids_of(const storage::Store& store, const std::string& stream);

// The UID of the study that this one takes up: the newest other of that name, if it had the same objective.
std::string warm_start_of(const storage::Store& store, const Json& study, const render::StudySpec& spec);

struct LoadedStudy {
  reduce::Study study;
  int64_t folded = 0;
};

LoadedStudy load_study(const storage::Store& store, const std::string& stream, Moment moment = {});

}  // namespace trainledger::engine
