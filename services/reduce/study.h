#pragma once

#include "services/reduce/job.h"
#include "services/render/study_spec.h"

namespace trainledger::reduce {

// Katib's words. The REST API folds them into fewer phases.
namespace trial_state {
inline constexpr const char* kPending = "Pending";
inline constexpr const char* kRunning = "Running";
inline constexpr const char* kSucceeded = "Succeeded";
inline constexpr const char* kFailed = "Failed";
inline constexpr const char* kNoMetrics = "MetricsUnavailable";
inline constexpr const char* kPruned = "EarlyStopped";
inline constexpr const char* kKilled = "Killed";
}  // namespace trial_state

inline constexpr size_t kNamesPerState = 100;

struct Trial {
  int64_t number = 0;
  std::string name;
  Assignment parameters;
  std::string origin;         // sampler, first or observed.
  std::string template_text;  // From the ConfigMap, as it was at the draw.
  Millis created_at = 0;
  Millis started_at = 0;
  Millis finished_at = 0;

  std::string state;
  Note note;
  bool stuck = false;
  std::optional<double> objective;
  std::map<std::string, Range> metrics;
  StringMap at_objective;  // The metrics of the epoch that gave the objective, unless that was the last.
  bool diverged = false;   // Its last value of the objective was not finite.

  std::string job;  // The UID of this run's.
  std::string job_kind;
  bool job_gone = false;
  bool job_queued = false;  // Kueue would resume it, so it is stopped by deleting it.
  bool job_stopped = false;
  bool job_unmeasured = false;  // It is Katib's, and has yet to be marked as ours.
  bool job_adopted = false;     // Katib's sidecar fails without Katib, so the job must go before it is retried.
  Millis job_ended_at = 0;      // When we learned so.
  int64_t reruns = 0;
  bool lost = false;  // The job must go, and be made again.
  Millis rerun_at = 0;

  std::vector<Mark> marks;
  int64_t judged = 0;  // How many of them.
  Note stop;           // Why it should stop early.

  std::string object;  // The UID of its Trial object.
  std::string object_state;
  bool object_deleted = false;
  Note refusal;  // Why its job or Trial object cannot be made.

  static bool is_final(const std::string& state) {
    return !state.empty() && state != trial_state::kPending && state != trial_state::kRunning;
  }
  bool finished() const { return is_final(state); }
  // Only such a trial's objective says what its parameters are worth.
  bool ran_to_its_end() const { return state == trial_state::kSucceeded && !diverged; }
  // On request; Katib has one word for that and for a trial that went with its study.
  bool was_stopped() const { return state == trial_state::kKilled && note.reason == "Stopped"; }
  bool object_lags() const { return !object.empty() && object_state != state && !is_final(object_state); }

  using IsRecord = void;
  static void fields(auto& self, auto visit) {
    visit("number", self.number);
    visit("name", self.name);
    visit("parameters", self.parameters);
    visit("origin", self.origin);
    visit("template", self.template_text);
    visit("createdAt", self.created_at);
    visit("startedAt", self.started_at);
    visit("finishedAt", self.finished_at);
    visit("state", self.state);
    visit("note", self.note);
    visit("stuck", self.stuck);
    visit("objective", self.objective);
    visit("metrics", self.metrics);
    visit("atObjective", self.at_objective);
    visit("diverged", self.diverged);
    visit("job", self.job);
    visit("jobKind", self.job_kind);
    visit("jobGone", self.job_gone);
    visit("jobQueued", self.job_queued);
    visit("jobStopped", self.job_stopped);
    visit("jobUnmeasured", self.job_unmeasured);
    visit("jobAdopted", self.job_adopted);
    visit("jobEndedAt", self.job_ended_at);
    visit("reruns", self.reruns);
    visit("lost", self.lost);
    visit("rerunAt", self.rerun_at);
    visit("marks", self.marks);
    visit("judged", self.judged);
    visit("stop", self.stop);
    visit("object", self.object);
    visit("objectState", self.object_state);
    visit("objectDeleted", self.object_deleted);
    visit("refusal", self.refusal);
  }
  bool operator==(const Trial&) const = default;
};

// The fold of one study's stream. Its size does not depend on the number of trials: one that needs nothing more
// lives on only in the trials table.
struct Study {
  std::string uid;
  Position first_position = 0;
  Position position = 0;
  Millis time = 0;
  std::string submitter;

  Json object;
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
  std::map<std::string, int64_t> finished_counts;                  // By state.
  std::map<std::string, std::vector<std::string>> finished_names;  // Likewise; the newest.
  int64_t diverged = 0;                                            // Of those that failed.
  int64_t stopped = 0;                                             // Of those that were killed.
  std::optional<Trial> best;
  Note last_failure;
  std::optional<int64_t> exhausted_after;  // The sampler had nothing left when this many trials had finished.
  Note refusal;                            // Why no trial can be drawn.
  Note fatal_refusal;
  std::string parked;

  // These follow from `object`, and are in no snapshot.
  render::StudySpec spec;
  Json defaulted;  // With the spec's defaults, and without a status.

  const std::string& name() const { return name_of(object); }
  const std::string& ns() const { return namespace_of(object); }
  bool is_experiment() const { return kind_of(object) == names::kExperiment; }
  bool is_ours() const { return managed && deleted_at == 0 && !is_terminating(object) && parked.empty(); }
  int64_t count(const std::string& state) const;
  int64_t finished() const;

  using IsRecord = void;
  static void fields(auto& self, auto visit) {
    visit("uid", self.uid);
    visit("firstPosition", self.first_position);
    visit("position", self.position);
    visit("time", self.time);
    visit("submitter", self.submitter);
    visit("object", self.object);
    visit("createdAt", self.created_at);
    visit("startedAt", self.started_at);
    visit("deletedAt", self.deleted_at);
    visit("statusWrittenAt", self.status_written_at);
    visit("managed", self.managed);
    visit("warmStart", self.warm_start);
    visit("outcome", self.outcome);
    visit("resumedAt", self.resumed_at);
    visit("trials", self.trials);
    visit("total", self.total);
    visit("finishedCounts", self.finished_counts);
    visit("finishedNames", self.finished_names);
    visit("diverged", self.diverged);
    visit("stopped", self.stopped);
    visit("best", self.best);
    visit("lastFailure", self.last_failure);
    visit("exhaustedAfter", self.exhausted_after);
    visit("refusal", self.refusal);
    visit("fatalRefusal", self.fatal_refusal);
    visit("parked", self.parked);
  }
};

// Sets `spec` and `defaulted`.
void read_spec(Study& study);

std::string save(const Study& study);
Study restore_study(std::string_view snapshot);

// A trial's fields that differ, as the body of an event; and back. Marks that were only added to are not repeated.
Json trial_changes(const Trial& before, const Trial& after);
void apply_changes(Trial& trial, const Json& changes);

// Why the best trial may not be the best choice; empty if it ran to its end, or if there is none.
std::string caveat_of_best(const Study& study);

// The value that counts by the study's strategy, if it is finite.
std::optional<double> objective_in(const render::StudySpec& spec, const std::map<std::string, Range>& metrics);

}  // namespace trainledger::reduce
