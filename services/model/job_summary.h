#pragma once

#include <set>
#include "services/model/event_parts.h"
#include "services/model/recovery.h"

// A job as the REST API and `replay` show it (api/openapi.yaml). Secret-looking values are masked. It depends on the
// job's own events alone, never on the present time.
namespace trainledger {

struct FailureSummary {
  std::string reason;
  std::string message;
  Millis at = 0;
  FailureClass failure_class = FailureClass::kUnknown;
  std::string evidence;
  std::string pod;
  int64_t rank = 0;
  std::string node;
  std::string container;
  std::optional<int64_t> exit_code;
  std::string last_output;
  std::string cause;  // From that output. The messages end with it.
  std::string hint;

  std::string message_ending() const { return cause.empty() ? "" : ": " + cause; }
  // Leaves out all that the program printed, here and in another message that repeats this one.
  void hide_output(std::string* repeated = nullptr) {
    for (std::string* text : {&message, repeated}) {
      if (text != nullptr && text->ends_with(message_ending())) text->resize(text->size() - message_ending().size());
    }
    last_output.clear();
    cause.clear();
  }

  using IsRecord = void;
  static void fields(auto& self, auto visit) {
    visit("at", self.at, Spelling::kTime);
    visit("cause", self.cause);
    visit("class", self.failure_class, Spelling::kAlways);
    visit("container", self.container, Spelling::kOrNull);
    visit("evidence", self.evidence, Spelling::kAlways);
    visit("exitCode", self.exit_code, Spelling::kAlways);
    visit("hint", self.hint);
    visit("lastOutput", self.last_output, Spelling::kOrNull);
    visit("message", self.message, Spelling::kAlways);
    visit("node", self.node, Spelling::kOrNull);
    visit("pod", self.pod, Spelling::kAlways);
    visit("rank", self.rank, Spelling::kAlways);
    visit("reason", self.reason, Spelling::kAlways);
  }
  bool operator==(const FailureSummary&) const = default;
};

struct AttemptSummary {
  int64_t number = 0;
  AttemptCause cause = AttemptCause::kCreated;
  AttemptOutcome outcome = AttemptOutcome::kActive;
  Millis created_at = 0;
  Millis started_at = 0;
  Millis finished_at = 0;
  std::set<std::string> nodes;
  double gpu_hours = 0;
  double gpu_hours_lost = 0;
  std::optional<FailureSummary> failure;
  std::optional<int64_t> resumed_from_step;
  std::optional<int64_t> last_step;
  TimeSpent seconds;

  // 0 until it has ended.
  Millis run_time() const { return started_at == 0 ? 0 : std::max<Millis>(finished_at - started_at, 0); }

  using IsRecord = void;
  static void fields(auto& self, auto visit) {
    visit("cause", self.cause, Spelling::kAlways);
    visit("createdAt", self.created_at, Spelling::kTime);
    visit("failure", self.failure, Spelling::kAlways);
    visit("finishedAt", self.finished_at, Spelling::kTime);
    visit("gpuHours", self.gpu_hours, Spelling::kAlways);
    visit("gpuHoursLost", self.gpu_hours_lost);
    visit("lastStep", self.last_step);
    visit("nodes", self.nodes, Spelling::kAlways);
    visit("number", self.number, Spelling::kAlways);
    visit("outcome", self.outcome, Spelling::kAlways);
    visit("resumedFromStep", self.resumed_from_step);
    visit("seconds", self.seconds);
    visit("startedAt", self.started_at, Spelling::kTime);
  }
  bool operator==(const AttemptSummary&) const = default;
};

struct PodSummary {
  std::string name;
  std::string uid;
  std::string replicated_job;
  int64_t job_index = 0;
  int64_t rank = 0;
  int64_t processes = 0;
  int64_t attempt = 0;
  std::string node;
  PodPhase phase = PodPhase::kUnset;
  std::string reason;
  std::optional<int64_t> exit_code;
  int64_t restarts = 0;
  std::vector<std::string> containers;
  Millis created_at = 0;
  Millis started_at = 0;
  Millis finished_at = 0;

  using IsRecord = void;
  static void fields(auto& self, auto visit) {
    visit("attempt", self.attempt, Spelling::kAlways);
    visit("containers", self.containers, Spelling::kAlways);
    visit("createdAt", self.created_at, Spelling::kTime);
    visit("exitCode", self.exit_code, Spelling::kAlways);
    visit("finishedAt", self.finished_at, Spelling::kTime);
    visit("jobIndex", self.job_index, Spelling::kAlways);
    visit("name", self.name, Spelling::kAlways);
    visit("node", self.node, Spelling::kOrNull);
    visit("phase", self.phase, Spelling::kAlways);
    visit("processes", self.processes, Spelling::kAlways);
    visit("rank", self.rank, Spelling::kAlways);
    visit("reason", self.reason, Spelling::kOrNull);
    visit("replicatedJob", self.replicated_job, Spelling::kAlways);
    visit("restarts", self.restarts, Spelling::kAlways);
    visit("startedAt", self.started_at, Spelling::kTime);
    visit("uid", self.uid, Spelling::kAlways);
  }
  bool operator==(const PodSummary&) const = default;
};

struct ProgressSummary {
  std::optional<int64_t> percentage;
  std::optional<int64_t> estimated_remaining_seconds;
  std::string diverged;
  std::optional<int64_t> step;
  StringMap metrics;
  int64_t samples = 0;
  std::optional<Millis> slow_since;
  Millis updated_at = 0;

  using IsRecord = void;
  static void fields(auto& self, auto visit) {
    visit("diverged", self.diverged, Spelling::kOrNull);
    visit("estimatedRemainingSeconds", self.estimated_remaining_seconds, Spelling::kAlways);
    visit("metrics", self.metrics, Spelling::kAlways);
    visit("percentage", self.percentage, Spelling::kAlways);
    visit("samples", self.samples, Spelling::kAlways);
    visit("slowSince", self.slow_since, Spelling::kAnyTime);
    visit("step", self.step, Spelling::kAlways);
    visit("updatedAt", self.updated_at, Spelling::kTime);
  }
  bool operator==(const ProgressSummary&) const = default;
};

struct StudyReference {
  std::string name;
  std::string uid;

  using IsRecord = void;
  static void fields(auto& self, auto visit) {
    visit("name", self.name, Spelling::kAlways);
    visit("uid", self.uid, Spelling::kAlways);
  }
  bool operator==(const StudyReference&) const = default;
};

struct Culprit {
  std::string pod;
  int64_t rank = 0;
  std::string node;

  using IsRecord = void;
  static void fields(auto& self, auto visit) {
    visit("node", self.node, Spelling::kOrNull);
    visit("pod", self.pod, Spelling::kAlways);
    visit("rank", self.rank, Spelling::kAlways);
  }
  bool operator==(const Culprit&) const = default;
};

struct GoodputSummary {
  double ratio = 0;
  TimeSpent seconds;
  double waiting_seconds = 0;  // Between attempts.
  std::optional<int64_t> checkpoint_interval_seconds;

  using IsRecord = void;
  static void fields(auto& self, auto visit) {
    visit("checkpointIntervalSeconds", self.checkpoint_interval_seconds, Spelling::kAlways);
    visit("ratio", self.ratio, Spelling::kAlways);
    visit("seconds", self.seconds, Spelling::kAlways);
    visit("waitingSeconds", self.waiting_seconds, Spelling::kAlways);
  }
  bool operator==(const GoodputSummary&) const = default;
};

struct RecoverySummary {
  bool acts = false;  // Else it only says what it would have done.
  int64_t retries = 0;
  int64_t counted_retries = 0;
  std::set<std::string> excluded_nodes;
  std::string last_decision;
  std::optional<int64_t> hang_after_seconds;

  using IsRecord = void;
  static void fields(auto& self, auto visit) {
    visit("acts", self.acts, Spelling::kAlways);
    visit("countedRetries", self.counted_retries, Spelling::kAlways);
    visit("excludedNodes", self.excluded_nodes, Spelling::kAlways);
    visit("hangAfterSeconds", self.hang_after_seconds, Spelling::kAlways);
    visit("lastDecision", self.last_decision, Spelling::kOrNull);
    visit("retries", self.retries, Spelling::kAlways);
  }
  bool operator==(const RecoverySummary&) const = default;
};

struct JobSummary {
  std::string kind;
  std::string ns;
  std::string name;
  std::string uid;
  StringMap labels;
  std::string runtime;
  std::string submitter;
  StringMap parameters;
  std::string code;
  std::string notes;
  std::vector<std::string> tags;
  bool managed = false;
  std::optional<StudyReference> study;
  Phase phase = Phase::kPending;
  std::string reason;
  std::string message;
  Millis since = 0;
  bool stuck = false;
  std::optional<Culprit> culprit;
  std::optional<FailureSummary> failure;
  std::vector<std::string> warnings;
  bool deleted = false;
  Millis deleted_at = 0;
  Millis created_at = 0;
  Millis started_at = 0;
  Millis finished_at = 0;
  double run_seconds = 0;
  ProgressSummary progress;
  int64_t restarts = 0;
  double gpu_hours = 0;
  int64_t gpus_held = 0;
  double gpu_hours_lost = 0;
  std::optional<GoodputSummary> goodput;
  std::optional<Checkpoint> checkpoint;
  std::optional<RecoverySummary> recovery;
  std::vector<AttemptSummary> attempts;
  std::vector<PodSummary> pods;
  Position position = 0;

  using IsRecord = void;
  static void fields(auto& self, auto visit) {
    visit("attempts", self.attempts, Spelling::kAlways);
    visit("checkpoint", self.checkpoint);
    visit("code", self.code);
    visit("createdAt", self.created_at, Spelling::kTime);
    visit("culprit", self.culprit, Spelling::kAlways);
    visit("deleted", self.deleted, Spelling::kAlways);
    visit("deletedAt", self.deleted_at, Spelling::kTime);
    visit("failure", self.failure, Spelling::kAlways);
    visit("finishedAt", self.finished_at, Spelling::kTime);
    visit("goodput", self.goodput);
    visit("gpuHours", self.gpu_hours, Spelling::kAlways);
    visit("gpuHoursLost", self.gpu_hours_lost, Spelling::kAlways);
    visit("gpusHeld", self.gpus_held, Spelling::kAlways);
    visit("kind", self.kind, Spelling::kAlways);
    visit("labels", self.labels, Spelling::kAlways);
    visit("managed", self.managed, Spelling::kAlways);
    visit("message", self.message, Spelling::kAlways);
    visit("name", self.name, Spelling::kAlways);
    visit("namespace", self.ns, Spelling::kAlways);
    visit("notes", self.notes);
    visit("parameters", self.parameters);
    visit("phase", self.phase, Spelling::kAlways);
    visit("pods", self.pods, Spelling::kAlways);
    visit("position", self.position, Spelling::kAlways);
    visit("progress", self.progress, Spelling::kAlways);
    visit("reason", self.reason, Spelling::kAlways);
    visit("recovery", self.recovery);
    visit("restarts", self.restarts, Spelling::kAlways);
    visit("runSeconds", self.run_seconds, Spelling::kAlways);
    visit("runtime", self.runtime, Spelling::kAlways);
    visit("since", self.since, Spelling::kTime);
    visit("startedAt", self.started_at, Spelling::kTime);
    visit("stuck", self.stuck, Spelling::kAlways);
    visit("study", self.study, Spelling::kAlways);
    visit("submitter", self.submitter, Spelling::kOrNull);
    visit("tags", self.tags);
    visit("uid", self.uid, Spelling::kAlways);
    visit("warnings", self.warnings, Spelling::kAlways);
  }
  bool operator==(const JobSummary&) const = default;
};

}  // namespace trainledger
