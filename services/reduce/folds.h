#pragma once

#include <utility>
#include "services/reduce/reduce.h"

// The parts of `reduce`, one for each thing that can happen. Private to this library.
namespace trainledger::reduce {

struct Fold {
  Job& job;
  const Event& event;
  History& history;

  // A time of 0 is that of the event.
  void tell(Millis time, std::string reason, std::string message, std::string pod = "") const {
    history.timeline.push_back(
        {time != 0 ? time : event.time, false, std::move(reason), std::move(message), std::move(pod)});
  }
  void warn(Millis time, std::string reason, std::string message, std::string pod = "") const {
    tell(time, std::move(reason), std::move(message), std::move(pod));
    history.timeline.back().warning = true;
  }
};

void fold_object(const Fold& fold, const ObjectUpdate& update, bool deleted);
void fold_pod(const Fold& fold, Pod pod, bool deleted);
void archive_old_attempts(const Fold& fold);
// Where torchrun chooses the number of processes, the output of a lone pod tells it.
void note_rank(const Job& job, PodRecord& record, int64_t rank);

void fold_output_samples(const Fold& fold, const SamplesRecorded& recorded);
void fold_report(const Fold& fold, const ProgressReported& report);

void fold_decision(const Fold& fold, const RecoveryDecision& decision);
void fold_plan(const Fold& fold, const AttemptPlan& plan);
void fold_abandonment(const Fold& fold, const PodsAbandoned& abandoned);
// Failures go on their nodes' records once the job has got past them elsewhere.
void prove_charges(Job& job, Millis now);

// An event leaves out a spec that has not changed. False if nothing else is new either.
template <class T>
bool trim_known_spec(ObjectState& state, const T& known, bool deleted) {
  if (state_as<T>(state).is_null()) state = known;
  T& object = std::get<T>(state);
  if (object.uid() != known.uid()) return true;
  const bool changed = object != known;
  if (object.spec == known.spec) object.spec = {};
  return changed || deleted;
}

// Makes `seen` the known object, with the known spec if it has none. Returns the earlier one.
template <class T>
T replace_object(T& known, T seen) {
  if (seen.spec.is_null() && seen.uid() == known.uid()) seen.spec = known.spec;
  return std::exchange(known, std::move(seen));
}

ObjectUpdate update_of(const Observation& seen, ObjectState state);

void end_stall(const Fold& fold, Millis time);

inline std::string warning_key(const Warning& warning) { return warning.about_uid + "/" + warning.note.reason; }

}  // namespace trainledger::reduce
