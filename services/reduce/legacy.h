#pragma once

#include "services/reduce/decide.h"

// What the controller of a job of replicas does and a JobSet cannot.
namespace trainledger::reduce {

// What counts towards the `backoffLimit`: restarts of containers and failures of pods that are replaced, since the
// last resume.
int64_t retries_of(const Job& job);

// Those that took place, over all attempts.
int64_t restarts_of(const Job& job);

// If the pods that decide have succeeded. That holds whatever the others do, though a JobSet sees failures first.
std::optional<Outcome> legacy_success(const Job& job);

// A spent `backoffLimit`; the success of a Worker that decides alone; or the end of pods that we took over from the
// stock operator.
std::optional<Outcome> legacy_verdict(const Job& job);

// Pods' labels, and what the run policy asks for once the job has ended.
void decide_legacy(const Job& job, Decision& decision);

JobStatus legacy_status(const Job& job);

}  // namespace trainledger::reduce
