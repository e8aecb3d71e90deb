#pragma once

#include "services/reduce/job.h"

// Attempts are worked out from the pods and not from transitions, since watches are unordered among themselves.
namespace trainledger::reduce {

using Pods = std::vector<const PodRecord*>;

// A job keeps the pods of this many attempts, and a summary of this many before them.
inline constexpr size_t kAttemptsWithPods = 20;
inline constexpr size_t kArchivedAttempts = 200;

void assign_attempts(Job& job);
void place_in_attempt(Job& job, PodRecord& record);

// An attempt stays while one of its pods lives, until this many are kept. The pod then counts as gone.
inline constexpr size_t kMostAttemptsWithPods = 100;
bool is_archived(const Job& job, const Pod& pod);

// All the restarts of single Jobs that its pods have shown.
int64_t job_restarts_of(const Job& job);

// All pods, by attempt, replicated job, rank and age.
Pods sorted_pods(const Job& job);

// The newest pod of each rank since the JobSet's last restart, without those that were told to stop.
Pods current_pods(const Job& job);

bool is_trainer_pod(const Job& job, const Pod& pod);

int64_t trainer_ranks(const Job& job);

// How many processes torchrun starts in the pod; 1 without torchrun.
int64_t processes_in(const Job& job, const Pod& pod);

// Whether this container's output gives a trial its metrics.
bool is_primary(const Job& job, const Pod& pod, const std::string& container);
// The container whose output a trial waits for; empty if the pod has none, or never started.
std::string primary_container(const Job& job, const PodRecord& record);

// Whether a trial's job has ended and its pods, whose watch is not ordered with its own, are not known to have.
bool lacks_pod_updates(const Job& job);

// Whether every rank of the trainer is among `pods` and has started.
bool has_started(const Job& job, const Pods& pods);

// The pod whose failure came first, and what kind of failure it was.
struct Failure {
  const PodRecord* record = nullptr;
  Note note;
  FailureClass failure_class = FailureClass::kUnknown;
  std::string evidence;            // What decided the class.
  bool is_told_by_output = false;  // It ended by itself, so its last output may say why.
};

std::optional<Failure> first_failure(const Job& job, const Pods& pods);

// One sentence that names pod, rank, node and cause, for a pod that has a fault.
std::string describe_fault(const PodRecord& record);

struct Attempt {
  int64_t number = 0;
  AttemptCause cause = AttemptCause::kCreated;
  AttemptOutcome outcome = AttemptOutcome::kActive;
  Pods pods;
  std::optional<Failure> failure;
};

// Those whose pods the job still has. They point into `job`.
std::vector<Attempt> attempts_of(const Job& job);

}  // namespace trainledger::reduce
