#pragma once

#include <functional>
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

Effect effect_on(Effect::Action action, const Manifest& object, JsonText body = {});
Effect creation_of(const Manifest& object);

Decision decide(const Job& job);

// The runtime that a job refers to. Throws an Invalid error if there is none.
using RuntimeFinder = std::function<Manifest(const JobObject&)>;

// The pin that the job needs now, if any.
std::optional<JobPinned> pin_for(const Job& job, const Settings& settings, const RuntimeFinder& find_runtime);

// The job's ending, if it has come and is not logged yet. While what we know may be out of date
// (`informed` is false), an ending is only taken from the objects, and never concluded from what is missing.
std::optional<JobFinished> outcome_for(const Job& job, bool informed = true);

// The times at which `outcome_for` may change its mind with no new event, by timer.
std::map<std::string, Millis> verdict_times(const Job& job);

// Whether we are the job's controller, and it is not on its way out.
bool is_ours(const Job& job);

// As it was pinned, whatever has become of the job's `suspend` since.
JobSet desired_job_set(const Job& job);
// The pinned one, with the plan of a job that recovers. The job must have been rendered.
Manifest planned_job_set(const Job& job);

// The status of the job's object.
JobStatus desired_status(const Job& job);

// The object keys of the Service and Nodes that bear on the job without belonging to it.
std::vector<std::string> context_of(const Job& job);

}  // namespace trainledger::reduce
