#pragma once

#include "services/reduce/study.h"

// The status of Experiments, Trials and OptimizationJobs: as we write it, and as we read another controller's.
namespace trainledger::reduce {

StudyStatus desired_status(const Study& study);
TrialStatus trial_status(const Study& study, const Trial& trial);

// Whether they say the same, apart from their times and lists of names.
bool agree(const StudyStatus& ours, const StudyStatus& theirs);

// How a study's object says that it ended.
std::optional<Outcome> ending_in(const StudyObject& object);

// What a Trial object says of its trial.
Trial trial_in(const Study& study, const TrialObject& object);

// What holds the whole study up; nothing while a trial makes progress or an action is pending.
std::optional<Note> blocker_of(const Study& study);

}  // namespace trainledger::reduce
