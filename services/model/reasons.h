#pragma once

#include <string_view>

// The reasons that the core both gives and acts on. They are text, since pods and controllers bring reasons of their
// own.
namespace trainledger::reasons {

inline constexpr const char* kDeleted = "Deleted";
inline constexpr const char* kDeadlineExceeded = "DeadlineExceeded";
inline constexpr const char* kStartupDeadlineExceeded = "StartupDeadlineExceeded";
inline constexpr const char* kBackoffLimitExceeded = "BackoffLimitExceeded";
inline constexpr const char* kJobSetLost = "JobSetLost";
inline constexpr const char* kPodDeleted = "PodDeleted";
inline constexpr const char* kParked = "Parked";
inline constexpr const char* kStalled = "Stalled";
inline constexpr const char* kDiverged = "Diverged";
inline constexpr const char* kSlow = "Slow";
inline constexpr const char* kDamagedCheckpoint = "DamagedCheckpoint";
inline constexpr const char* kPruned = "Pruned";
inline constexpr const char* kStopped = "Stopped";
inline constexpr const char* kPreempted = "Preempted";
inline constexpr const char* kNodeNotReady = "NodeNotReady";
inline constexpr const char* kNotHonoured = "NotHonoured";
inline constexpr const char* kAlreadyExists = "AlreadyExists";

// The two kinds of study end with these when all their trials have finished.
inline constexpr const char* kMaxTrialsReached = "ExperimentMaxTrialsReached";
inline constexpr const char* kOptimizationCompleted = "OptimizationJobCompleted";
inline bool is_budget_spent(std::string_view reason) {
  return reason == kMaxTrialsReached || reason == kOptimizationCompleted;
}

}  // namespace trainledger::reasons
