#pragma once

#include "services/reduce/decide.h"
#include "services/reduce/fleet.h"
#include "services/reduce/study.h"

namespace trainledger::reduce {

Decision decide(const Study& study);

bool wants_draw(const Study& study);
bool wants_verdict(const Trial& trial);

// Whether a trial needs nothing more from us, so that the study can let go of it.
bool is_settled(const Study& study, const Trial& trial);

// Whether we should be its controller.
bool should_manage(const Study& study, const Settings& settings);

// That it has ended, or goes on after all. `informed` is as for a job's outcome.
std::optional<StudyEvent> verdict_for(const Study& study, bool informed);

struct Surroundings {
  const Settings& settings;
  Fleet fleet;
  Millis now;  // The time that an event would have.
};

// What a trial's job tells that the study does not know yet. `job` is nullptr if there is none.
std::optional<StudyEvent> trial_update(const Study& study, const Trial& trial, const Job* job,
                                       const Surroundings& around, bool informed);

// The trial of a job that another controller made for an OptimizationJob.
TrialDrawn adopted_trial(const Study& study, const Job& job);

Note refusal_note(const std::string& effect, const std::string& message, Millis time);

// A trial whose job has ended waits this long for pods that are still stopping, and for the cause of a failure.
inline constexpr Millis kPodUpdateWait = 15 * kSecond;

}  // namespace trainledger::reduce
