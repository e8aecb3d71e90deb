#pragma once

#include "services/model/effect.h"
#include "services/reduce/job.h"

namespace trainledger::reduce {

inline constexpr const char* kDeadlineTimer = "deadline";
inline constexpr const char* kStallTimer = "stall";
inline constexpr const char* kStatusTimer = "status";

// What should happen next, as plain data. A converged job has no effect left.
struct Decision {
  std::vector<Effect> effects;
  std::map<std::string, Millis> timers;  // Those that have not fired for that time yet.
  bool live = true;                      // False once nothing more will happen unless an event arrives.
};

Decision decide(const Job& job);

// The body of the job.pinned event that the job needs now, if any. `runtimes` holds those that exist, by object_key.
std::optional<Json> pin_for(const Job& job, const Settings& settings, const std::map<std::string, Json>& runtimes);

// The body of the job.finished event that the job needs now, if any.
std::optional<Json> outcome_for(const Job& job);

// The pinned objects, with the job's present `suspend`.
Json desired_objects(const Job& job);

// The TrainJob's status.
Json desired_status(const Job& job);

// The object keys of the Service and Nodes that bear on the job without belonging to it.
std::vector<std::string> surroundings_of(const Job& job);

}  // namespace trainledger::reduce
