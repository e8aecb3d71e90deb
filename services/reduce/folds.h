#pragma once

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
void fold_report(const Fold& fold, const Json& trainer_status, const std::string& report_id = "");

// An event leaves out a spec that has not changed. `trim_known_spec` is false if nothing else is new either.
bool trim_known_spec(Json& object, const Json& known, bool deleted);
// Makes `seen` the known object, with the known spec if it has none. Returns the earlier one, perhaps without that
// spec.
Json replace_object(Json& known, Json seen);
ObjectUpdate update_of(const Observation& seen, ObjectState state);

void end_stall(const Fold& fold, Millis time);

inline std::string warning_key(const Warning& warning) { return warning.about_uid + "/" + warning.note.reason; }

}  // namespace trainledger::reduce
