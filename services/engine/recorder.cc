#include "services/engine/recorder.h"

#include "services/reduce/reduce.h"

namespace trainledger::engine {
namespace {

// The fold tells an earlier JobSet that is seen late by its creation time. Within one second only the versions can.
bool was_replaced_within_a_second(const Ledger& ledger, const reduce::Job& job, const Observation& seen) {
  const auto& job_set = state_as<JobSet>(seen.state);
  if (seen.version == 0 || seen.rewound || job_set.created_at() != job.job_set.created_at()) return false;
  const bool ends_job = job.managed() && !job.outcome && job_set.has_ended();
  return !ends_job && seen.version < ledger.route(job.job_set.uid()).value_or(storage::Route{}).version;
}

}  // namespace

void Recorder::append(const std::string& stream, EventBody body, const std::string& actor) {
  ledger_->stage({ledger_->head().position + 1, event_time(), stream, actor, std::move(body)});
}

void Recorder::record(const std::string& stream, const Observation& seen) {
  static const reduce::Job kNewJob;
  const reduce::Job* job = ledger_->job(stream);
  if (job != nullptr && seen.kind == names::kJobSet && seen.uid != job->job_set.uid()) {
    if (!job->has_stand_in() && was_replaced_within_a_second(*ledger_, *job, seen)) return;
    // Outcomes are recorded at the commit, when this JobSet would have hidden the ending of the one before.
    if (auto outcome = job->job_set.has_ended() ? reduce::outcome_for(*job, /*informed=*/true) : std::nullopt)
      append(stream, std::move(*outcome));
  }
  if (auto update = reduce::update_from(job != nullptr ? *job : kNewJob, seen))
    append(stream, seen.deleted ? JobEvent(ObjectDeleted{std::move(*update)}) : ObjectObserved{std::move(*update)},
           seen.actor);
}

}  // namespace trainledger::engine
