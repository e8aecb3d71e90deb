#include "services/engine/recorder.h"

#include "services/reduce/reduce.h"

namespace trainledger::engine {

void Recorder::append(const std::string& stream, EventBody body, const std::string& actor) {
  ledger_->stage({ledger_->head().position + 1, event_time(), stream, actor, std::move(body)});
}

void Recorder::record(const std::string& stream, const Observation& seen) {
  static const reduce::Job kNewJob;
  const reduce::Job* job = ledger_->job(stream);
  // Outcomes are recorded at the commit, when this JobSet would have hidden the ending of the one before.
  if (job != nullptr && seen.kind == names::kJobSet && seen.uid != uid_of(job->job_set) && has_ended(job->job_set)) {
    if (auto outcome = reduce::outcome_for(*job, /*informed=*/true)) append(stream, std::move(*outcome));
  }
  if (auto update = reduce::update_from(job != nullptr ? *job : kNewJob, seen))
    append(stream, seen.deleted ? JobEvent(ObjectDeleted{std::move(*update)}) : ObjectObserved{std::move(*update)},
           seen.actor);
}

}  // namespace trainledger::engine
