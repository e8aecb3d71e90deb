#pragma once

#include "services/json/json.h"
#include "services/model/study_spec.h"
#include "services/model/trial.h"

// Population-based training hands checkpoints from trial to trial, on a claim with a directory for each.
namespace trainledger::render {

inline constexpr const char* kCheckpointsSetting = "suggestion_trial_dir";

// Gives the container the trial's directory, and has `program` fill it from the parent's first. The two differ only in
// a TrainJob. Throws if the program has no command.
void hand_on_checkpoints(const Json& study, const StudySpec& spec, const Trial& trial, Json& job, Json& pod,
                         Json& container, Json& program);

// The claim that a trial's job needs, unless there is one of that name; null if it needs none.
Json checkpoint_claim(const Json& study, const Json& job);

}  // namespace trainledger::render
