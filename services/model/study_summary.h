#pragma once

#include "services/model/event_parts.h"
#include "services/model/space.h"

// A study and its trials as the REST API and `replay` show them (api/openapi.yaml).
namespace trainledger {

struct MetricSummary {
  std::string min;
  std::string max;
  std::string latest;
  std::string at_objective;  // Empty where it is not known which value went with the objective.

  using IsRecord = void;
  static void fields(auto& self, auto visit) {
    visit("atObjective", self.at_objective, Spelling::kOrNull);
    visit("latest", self.latest, Spelling::kAlways);
    visit("max", self.max, Spelling::kOrNull);
    visit("min", self.min, Spelling::kOrNull);
  }
  bool operator==(const MetricSummary&) const = default;
};

struct MarkSummary {
  int64_t at = 0;
  std::optional<double> value;
  std::optional<double> best;
  std::optional<double> mean;

  using IsRecord = void;
  static void fields(auto& self, auto visit) {
    visit("at", self.at, Spelling::kAlways);
    visit("best", self.best, Spelling::kAlways);
    visit("mean", self.mean, Spelling::kAlways);
    visit("value", self.value, Spelling::kAlways);
  }
  bool operator==(const MarkSummary&) const = default;
};

struct TrialSummary {
  int64_t number = 0;
  std::string name;
  TrialPhase phase = TrialPhase::kPending;
  std::string reason;
  std::string message;
  Assignment parameters;
  std::string parent;
  std::optional<double> objective;
  bool diverged = false;
  std::map<std::string, MetricSummary> metrics;
  std::string job;
  int64_t runs = 0;
  TrialOrigin origin = TrialOrigin::kUnset;
  std::vector<MarkSummary> marks;
  Millis created_at = 0;
  Millis started_at = 0;
  Millis finished_at = 0;
  std::optional<double> duration_seconds;

  using IsRecord = void;
  static void fields(auto& self, auto visit) {
    visit("createdAt", self.created_at, Spelling::kTime);
    visit("diverged", self.diverged, Spelling::kAlways);
    visit("durationSeconds", self.duration_seconds, Spelling::kAlways);
    visit("finishedAt", self.finished_at, Spelling::kTime);
    visit("job", self.job, Spelling::kOrNull);
    visit("marks", self.marks, Spelling::kAlways);
    visit("message", self.message, Spelling::kAlways);
    visit("metrics", self.metrics, Spelling::kAlways);
    visit("name", self.name, Spelling::kAlways);
    visit("number", self.number, Spelling::kAlways);
    visit("objective", self.objective, Spelling::kAlways);
    visit("origin", self.origin, Spelling::kAlways);
    visit("parameters", self.parameters, Spelling::kAlways);
    visit("parent", self.parent);
    visit("phase", self.phase, Spelling::kAlways);
    visit("reason", self.reason, Spelling::kAlways);
    visit("runs", self.runs, Spelling::kAlways);
    visit("startedAt", self.started_at, Spelling::kTime);
  }
  bool operator==(const TrialSummary&) const = default;
};

struct ParameterSummary {
  std::string name;
  std::string type;
  std::vector<std::string> choices;
  std::optional<double> min;  // This and the rest are only of a range.
  std::optional<double> max;
  std::optional<std::optional<double>> step;  // The inner one is empty if any value will do.
  std::string distribution;
  std::map<std::string, std::vector<std::string>> active_when;

  using IsRecord = void;
  static void fields(auto& self, auto visit) {
    visit("activeWhen", self.active_when);
    visit("choices", self.choices);
    visit("distribution", self.distribution);
    visit("max", self.max);
    visit("min", self.min);
    visit("name", self.name, Spelling::kAlways);
    visit("step", self.step);
    visit("type", self.type);
  }
  bool operator==(const ParameterSummary&) const = default;
};

struct ObjectiveSummary {
  std::string metric;
  std::string direction;
  std::string strategy;
  std::optional<double> goal;

  using IsRecord = void;
  static void fields(auto& self, auto visit) {
    visit("direction", self.direction, Spelling::kAlways);
    visit("goal", self.goal, Spelling::kAlways);
    visit("metric", self.metric, Spelling::kAlways);
    visit("strategy", self.strategy, Spelling::kAlways);
  }
  bool operator==(const ObjectiveSummary&) const = default;
};

struct TrialCounts {
  int64_t total = 0;
  int64_t pending = 0;
  int64_t running = 0;
  int64_t succeeded = 0;
  int64_t failed = 0;
  int64_t pruned = 0;
  int64_t killed = 0;

  using IsRecord = void;
  static void fields(auto& self, auto visit) {
    visit("failed", self.failed, Spelling::kAlways);
    visit("killed", self.killed, Spelling::kAlways);
    visit("pending", self.pending, Spelling::kAlways);
    visit("pruned", self.pruned, Spelling::kAlways);
    visit("running", self.running, Spelling::kAlways);
    visit("succeeded", self.succeeded, Spelling::kAlways);
    visit("total", self.total, Spelling::kAlways);
  }
  bool operator==(const TrialCounts&) const = default;
};

struct StudySummary {
  std::string kind;
  std::string ns;
  std::string name;
  std::string uid;
  StringMap labels;
  std::string submitter;
  bool managed = false;
  Phase phase = Phase::kPending;
  std::string reason;
  std::string message;
  Millis since = 0;
  bool stuck = false;
  bool deleted = false;
  Millis deleted_at = 0;
  Millis created_at = 0;
  Millis started_at = 0;
  Millis finished_at = 0;
  ObjectiveSummary objective;
  std::vector<ObjectiveSummary> other_objectives;
  std::string sampler;
  std::string pruner;
  std::vector<ParameterSummary> parameters;
  std::optional<int64_t> max_trials;
  int64_t parallel_trials = 0;
  std::optional<int64_t> max_failed_trials;
  std::string warm_start;
  TrialCounts counts;
  std::optional<TrialSummary> best;
  std::string best_caveat;
  Position position = 0;

  using IsRecord = void;
  static void fields(auto& self, auto visit) {
    visit("best", self.best, Spelling::kAlways);
    visit("bestCaveat", self.best_caveat, Spelling::kOrNull);
    visit("counts", self.counts, Spelling::kAlways);
    visit("createdAt", self.created_at, Spelling::kTime);
    visit("deleted", self.deleted, Spelling::kAlways);
    visit("deletedAt", self.deleted_at, Spelling::kTime);
    visit("finishedAt", self.finished_at, Spelling::kTime);
    visit("kind", self.kind, Spelling::kAlways);
    visit("labels", self.labels, Spelling::kAlways);
    visit("managed", self.managed, Spelling::kAlways);
    visit("maxFailedTrials", self.max_failed_trials, Spelling::kAlways);
    visit("maxTrials", self.max_trials, Spelling::kAlways);
    visit("message", self.message, Spelling::kAlways);
    visit("name", self.name, Spelling::kAlways);
    visit("namespace", self.ns, Spelling::kAlways);
    visit("objective", self.objective, Spelling::kAlways);
    visit("otherObjectives", self.other_objectives);
    visit("parallelTrials", self.parallel_trials, Spelling::kAlways);
    visit("parameters", self.parameters, Spelling::kAlways);
    visit("phase", self.phase, Spelling::kAlways);
    visit("position", self.position, Spelling::kAlways);
    visit("pruner", self.pruner, Spelling::kOrNull);
    visit("reason", self.reason, Spelling::kAlways);
    visit("sampler", self.sampler, Spelling::kAlways);
    visit("since", self.since, Spelling::kTime);
    visit("startedAt", self.started_at, Spelling::kTime);
    visit("stuck", self.stuck, Spelling::kAlways);
    visit("submitter", self.submitter, Spelling::kOrNull);
    visit("uid", self.uid, Spelling::kAlways);
    visit("warmStart", self.warm_start, Spelling::kOrNull);
  }
  bool operator==(const StudySummary&) const = default;
};

inline constexpr std::array kStudyPhases = {"Pending", "Running", "Succeeded", "Failed"};

}  // namespace trainledger
