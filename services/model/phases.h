#pragma once

#include "services/model/record.h"

namespace trainledger {

// Of a job or a study. A study is never suspended.
enum class Phase { kPending, kRunning, kSuspended, kSucceeded, kFailed };
constexpr auto names_of(Phase) { return std::array{"Pending", "Running", "Suspended", "Succeeded", "Failed"}; }

// Kubernetes's, and for a summary also Stopped.
enum class PodPhase { kUnset, kPending, kRunning, kSucceeded, kFailed, kUnknown, kStopped };
constexpr auto names_of(PodPhase) {
  return std::array{"", "Pending", "Running", "Succeeded", "Failed", "Unknown", "Stopped"};
}

enum class AttemptCause { kCreated, kRestarted, kResumed, kRecreated };
constexpr auto names_of(AttemptCause) { return std::array{"Created", "Restarted", "Resumed", "Recreated"}; }

enum class AttemptOutcome { kActive, kSucceeded, kFailed, kSuspended, kPreempted, kStopped };
constexpr auto names_of(AttemptOutcome) {
  return std::array{"Active", "Succeeded", "Failed", "Suspended", "Preempted", "Stopped"};
}

enum class FailureClass { kUnknown, kInfrastructure, kPreemption, kCode };
constexpr auto names_of(FailureClass) { return std::array{"unknown", "infrastructure", "preemption", "code"}; }

// In Katib's words.
enum class TrialState { kUnset, kPending, kRunning, kSucceeded, kFailed, kNoMetrics, kPruned, kKilled };
constexpr auto names_of(TrialState) {
  return std::array{"", "Pending", "Running", "Succeeded", "Failed", "MetricsUnavailable", "EarlyStopped", "Killed"};
}

// What the REST API makes of those.
enum class TrialPhase { kPending, kRunning, kSucceeded, kFailed, kPruned, kKilled };
constexpr auto names_of(TrialPhase) {
  return std::array{"Pending", "Running", "Succeeded", "Failed", "Pruned", "Killed"};
}

enum class TrialOrigin { kUnset, kSampler, kFirst, kObserved };
constexpr auto names_of(TrialOrigin) { return std::array{"", "sampler", "first", "observed"}; }

}  // namespace trainledger
