#pragma once

#include "services/reduce/job.h"

// What a job's annotations and the service's settings say about its troubles.
namespace trainledger::reduce {

// That annotation of the job, or else of its runtime.
const std::string& option_of(const Job& job, const char* annotation);

// Whether it asks for recovery, or leaves that to a service that has it on.
bool wants_recovery(const Job& job);
// Whether we act on its troubles. A JobSet that makes no restarts of its own is looked after until it is replaced.
bool recovers(const Job& job);

// A job that has never told of progress is not expected to, unless its own annotation gives a time.
bool expects_progress(const Job& job);
// How long it may be silent before it counts as stalled; 0 for ever.
Millis allowed_silence(const Job& job);
// Whether such a silence is reason enough to restart it.
bool is_stall_a_hang(const Job& job);

// Why it should end now by its trainledger/stop-on, if it should.
std::optional<Note> reason_to_stop(const Job& job);

}  // namespace trainledger::reduce
