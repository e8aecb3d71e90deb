#pragma once

#include "services/model/measure.h"
#include "services/model/pod.h"
#include "services/model/reasons.h"
#include "services/model/recovery.h"
#include "services/model/space.h"

namespace trainledger {

struct Trial {
  int64_t number = 0;
  std::string name;
  Assignment parameters;
  TrialOrigin origin = TrialOrigin::kUnset;
  std::string parent;         // The trial whose checkpoints it starts from.
  std::string template_text;  // From the ConfigMap, as it was at the draw.
  Millis created_at = 0;
  Millis started_at = 0;
  Millis finished_at = 0;

  TrialState state = TrialState::kUnset;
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
  std::optional<AttemptPlan> plan;  // For a batch Job that recovers, which its study makes again.

  std::vector<Mark> marks;
  int64_t judged = 0;  // How many of them.
  Note stop;           // Why it should stop early.

  std::string object;  // The UID of its Trial object.
  TrialState object_state = TrialState::kUnset;
  bool object_deleted = false;
  Note refusal;  // Why its job or Trial object cannot be made.

  static bool is_final(TrialState state) {
    return state != TrialState::kUnset && state != TrialState::kPending && state != TrialState::kRunning;
  }
  bool finished() const { return is_final(state); }
  // Only such a trial's objective says what its parameters are worth.
  bool ran_to_its_end() const { return state == TrialState::kSucceeded && !diverged; }
  // On request; Katib has one word for that and for a trial that went with its study.
  bool was_stopped() const { return state == TrialState::kKilled && note.reason == reasons::kStopped; }
  bool object_lags() const { return !object.empty() && object_state != state && !is_final(object_state); }

  using IsRecord = void;
  static void fields(auto& self, auto visit) {
    visit("atObjective", self.at_objective);
    visit("createdAt", self.created_at);
    visit("diverged", self.diverged);
    visit("finishedAt", self.finished_at);
    visit("job", self.job);
    visit("jobAdopted", self.job_adopted);
    visit("jobEndedAt", self.job_ended_at);
    visit("jobGone", self.job_gone);
    visit("jobKind", self.job_kind);
    visit("jobQueued", self.job_queued);
    visit("jobStopped", self.job_stopped);
    visit("jobUnmeasured", self.job_unmeasured);
    visit("judged", self.judged);
    visit("lost", self.lost);
    visit("marks", self.marks);
    visit("metrics", self.metrics);
    visit("name", self.name);
    visit("note", self.note);
    visit("number", self.number);
    visit("object", self.object);
    visit("objectDeleted", self.object_deleted);
    visit("objectState", self.object_state);
    visit("objective", self.objective);
    visit("origin", self.origin);
    visit("parameters", self.parameters);
    visit("parent", self.parent);
    visit("plan", self.plan);
    visit("refusal", self.refusal);
    visit("rerunAt", self.rerun_at);
    visit("reruns", self.reruns);
    visit("startedAt", self.started_at);
    visit("state", self.state);
    visit("stop", self.stop);
    visit("stuck", self.stuck);
    visit("template", self.template_text);
  }
  bool operator==(const Trial&) const = default;
};

// The fields of a trial that have changed. Marks that were only added to are not repeated.
struct TrialChange {
  Trial values;                // Its name, and the fields that `keys` lists.
  std::set<std::string> keys;  // As in `Trial::fields`.
  std::vector<Mark> new_marks;

  static TrialChange between(const Trial& before, const Trial& after);
  void apply_to(Trial& trial) const;
};

}  // namespace trainledger
