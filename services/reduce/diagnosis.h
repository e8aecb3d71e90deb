#pragma once

#include "services/reduce/attempts.h"

namespace trainledger::reduce {

// Where a job stands, and why.
struct Diagnosis {
  Phase phase = Phase::kPending;
  Note note;
  bool stuck = false;              // It will not move on until something else changes.
  const PodRecord* pod = nullptr;  // The one to look at, if any. Points into the job.
  Millis lapses_at = 0;            // When it no longer holds, unless the warning that it rests on is repeated.
};

Diagnosis diagnose(const Job& job);

// When a running job counts as stalled if it stays silent; 0 if never.
Millis stall_time(const Job& job, const Pods& current);

// Whether a container waits for more than the usual start-up.
bool is_held_up(const Container& container);

std::string describe_wait(const Container& container);

// "pod train-node-0-2-lbf4g (rank 2) on node gpu-2"
std::string describe_pod(const PodRecord& record);

// "its loss is NaN"; empty while the job's loss and objective are finite.
std::string describe_divergence(const Job& job);
// Of a job whose pace has dropped.
std::string describe_pace(const Job& job);

}  // namespace trainledger::reduce
