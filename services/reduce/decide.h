#pragma once

#include "services/model/effect.h"
#include "services/reduce/job.h"

namespace trainledger::reduce {

inline constexpr const char* kStallTimer = "stall";

// What should happen next, as plain data. A converged job has no effect left.
struct Decision {
  std::vector<Effect> effects;
  std::map<std::string, Millis> timers;  // Those that have not fired for that time yet.
  bool live = true;                      // False once nothing more will happen unless an event arrives.
};

Effect effect_on(Effect::Action action, const Json& object, Json body);

Decision decide(const Job& job);

// The pin that the job needs now, if any. `runtimes` holds those that exist, by object_key.
std::optional<JobPinned> pin_for(const Job& job, const Settings& settings, const std::map<std::string, Json>& runtimes);

// The job's ending, if it has come and is not logged yet. While what we know may be out of date
// (`informed` is false), an ending is only taken from the objects, and never concluded from what is missing.
std::optional<JobFinished> outcome_for(const Job& job, bool informed = true);

// The times at which `outcome_for` may change its mind with no new event, by timer.
std::map<std::string, Millis> verdict_times(const Job& job);

// Whether we are the job's controller, and it is not on its way out.
bool is_ours(const Job& job);

// Whether a pod template of the later JobSet lacks a selector, toleration, gate, label or annotation of the earlier.
bool has_lost_placement(const Json& earlier, const Json& later);

// The pinned objects, with the job's present `suspend`.
Json desired_objects(const Job& job);

// The status of the job's object.
Json desired_status(const Job& job);

// The object keys of the Service and Nodes that bear on the job without belonging to it.
std::vector<std::string> context_of(const Job& job);

}  // namespace trainledger::reduce
