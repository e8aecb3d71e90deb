#pragma once

#include "services/reduce/job.h"
#include "services/render/study_objects.h"

namespace trainledger::reduce {

inline constexpr size_t kNamesPerState = 100;

// The fold of one study's stream. Its size does not depend on the number of trials: one that needs nothing more
// lives on only in the trials table.
struct Study {
  std::string uid;
  Position first_position = 0;
  Position position = 0;
  Millis time = 0;
  std::string submitter;

  StudyObject object;
  Millis created_at = 0;
  Millis started_at = 0;
  Millis deleted_at = 0;
  Millis status_written_at = 0;
  bool managed = false;
  std::string warm_start;  // The earlier study's UID.
  std::optional<Outcome> outcome;
  Millis resumed_at = 0;

  std::map<std::string, Trial> trials;  // By name: those that are not settled.
  int64_t total = 0;
  std::map<TrialState, int64_t> finished_counts;                  // By state.
  std::map<TrialState, std::vector<std::string>> finished_names;  // Likewise; the newest.
  int64_t diverged = 0;                                           // Of those that failed.
  int64_t stopped = 0;                                            // Of those that were killed.
  std::optional<Trial> best;
  Note last_failure;
  std::optional<int64_t> exhausted_after;  // The sampler had nothing left when this many trials had finished.
  Note refusal;                            // Why no trial can be drawn.
  Note fatal_refusal;
  std::string parked;

  // These follow from `object`, and are in no snapshot.
  StudySpec spec;
  render::StudyDefaults defaults;

  const std::string& name() const { return object.name(); }
  const std::string& ns() const { return object.ns(); }
  bool is_experiment() const { return object.kind() == names::kExperiment; }
  bool is_ours() const { return managed && deleted_at == 0 && !object.is_terminating() && parked.empty(); }
  int64_t count(TrialState state) const;
  int64_t finished() const;

  using IsRecord = void;
  static void fields(auto& self, auto visit) {
    visit("best", self.best);
    visit("createdAt", self.created_at);
    visit("deletedAt", self.deleted_at);
    visit("diverged", self.diverged);
    visit("exhaustedAfter", self.exhausted_after);
    visit("fatalRefusal", self.fatal_refusal);
    visit("finishedCounts", self.finished_counts);
    visit("finishedNames", self.finished_names);
    visit("firstPosition", self.first_position);
    visit("lastFailure", self.last_failure);
    visit("managed", self.managed);
    visit("object", self.object);
    visit("outcome", self.outcome);
    visit("parked", self.parked);
    visit("position", self.position);
    visit("refusal", self.refusal);
    visit("resumedAt", self.resumed_at);
    visit("startedAt", self.started_at);
    visit("statusWrittenAt", self.status_written_at);
    visit("stopped", self.stopped);
    visit("submitter", self.submitter);
    visit("time", self.time);
    visit("total", self.total);
    visit("trials", self.trials);
    visit("uid", self.uid);
    visit("warmStart", self.warm_start);
  }
};

// Sets `spec` and `defaults`.
void read_spec(Study& study);

// Why the best trial may not be the best choice; empty if it ran to its end, or if there is none.
std::string caveat_of_best(const Study& study);

// The value that counts by the study's strategy, if it is finite.
std::optional<double> objective_in(const StudySpec& spec, const std::map<std::string, Range>& metrics);

}  // namespace trainledger::reduce
