#pragma once

#include "services/reduce/study.h"

// The status of Experiments, Trials and OptimizationJobs: as we write it, and as we read another controller's.
namespace trainledger::reduce {

Json desired_status(const Study& study);
Json trial_status(const Study& study, const Trial& trial);

// What is left of a study's status without its times and lists of names.
Json summary_of_status(const Json& status);

// How a study's object says that it ended.
std::optional<Outcome> ending_in(const Json& object);

// What a Trial object says of its trial.
Trial trial_in(const Study& study, const Json& object);

// What holds the whole study up; nothing while a trial makes progress or an action is pending.
std::optional<Note> blocker_of(const Study& study);

}  // namespace trainledger::reduce
