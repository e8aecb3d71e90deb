#pragma once

#include "services/model/object.h"

// What the core reads in an Experiment, an OptimizationJob or Katib's Trial, and the status that it gives one.
namespace trainledger {

struct ObservedMetric {
  std::string name;
  std::string min;
  std::string max;
  std::string latest;

  using IsRecord = void;
  static void fields(auto& self, auto visit) {
    visit("latest", self.latest, Spelling::kAlways);
    visit("max", self.max, Spelling::kAlways);
    visit("min", self.min, Spelling::kAlways);
    visit("name", self.name, Spelling::kAlways);
  }
  bool operator==(const ObservedMetric&) const = default;
};

struct ObservedMetrics {
  std::vector<ObservedMetric> metrics;

  using IsRecord = void;
  static void fields(auto& self, auto visit) { visit("metrics", self.metrics); }
  bool operator==(const ObservedMetrics&) const = default;
};

struct OptimalTrial {
  std::string name;
  std::vector<NamedValue> parameters;
  ObservedMetrics observation;

  using IsRecord = void;
  static void fields(auto& self, auto visit) {
    visit("bestTrialName", self.name);
    visit("observation", self.observation);
    visit("parameterAssignments", self.parameters);
  }
  bool operator==(const OptimalTrial&) const = default;
};

struct StudyResult {
  std::string train_job_name;
  std::vector<NamedValue> parameters;

  using IsRecord = void;
  static void fields(auto& self, auto visit) {
    visit("parameters", self.parameters);
    visit("trainJobName", self.train_job_name);
  }
  bool operator==(const StudyResult&) const = default;
};

// The trials in one state.
struct TrialGroup {
  int64_t count = 0;
  std::vector<std::string> names;
};

struct StudyStatus {
  Conditions conditions;
  StudyResult result;  // Of an OptimizationJob. The rest is of an Experiment.
  OptimalTrial optimal_trial;
  std::optional<Millis> started_at;
  std::optional<Millis> completed_at;
  int64_t trials = 0;
  TrialGroup pending;
  TrialGroup running;
  TrialGroup succeeded;
  TrialGroup failed;
  TrialGroup killed;
  TrialGroup pruned;
  TrialGroup no_metrics;

  using IsRecord = void;
  static void fields(auto& self, auto visit) {
    visit("completionTime", self.completed_at, Spelling::kAnyTime);
    visit("conditions", self.conditions);
    visit("currentOptimalTrial", self.optimal_trial);
    visit("earlyStoppedTrialList", self.pruned.names);
    visit("failedTrialList", self.failed.names);
    visit("killedTrialList", self.killed.names);
    visit("metricsUnavailableTrialList", self.no_metrics.names);
    visit("pendingTrialList", self.pending.names);
    visit("result", self.result);
    visit("runningTrialList", self.running.names);
    visit("startTime", self.started_at, Spelling::kAnyTime);
    visit("succeededTrialList", self.succeeded.names);
    visit("trialMetricsUnavailable", self.no_metrics.count);
    visit("trials", self.trials);
    visit("trialsEarlyStopped", self.pruned.count);
    visit("trialsFailed", self.failed.count);
    visit("trialsKilled", self.killed.count);
    visit("trialsPending", self.pending.count);
    visit("trialsRunning", self.running.count);
    visit("trialsSucceeded", self.succeeded.count);
  }
};

// `StudySpec` has the rest of the spec, checked and with its defaults.
struct StudyTemplate {
  std::string trial_kind;

  using IsRecord = void;
  static void fields(auto& self, auto visit) { visit("/trialTemplate/trialSpec/kind", self.trial_kind); }
};

using StudyObject = Object<StudyTemplate, StudyStatus>;

struct TrialSpec {
  std::vector<NamedValue> parameters;

  using IsRecord = void;
  static void fields(auto& self, auto visit) { visit("parameterAssignments", self.parameters); }
};

struct TrialStatus {
  Conditions conditions;
  std::optional<ObservedMetrics> observation;
  std::optional<Millis> started_at;
  std::optional<Millis> completed_at;

  using IsRecord = void;
  static void fields(auto& self, auto visit) {
    visit("completionTime", self.completed_at, Spelling::kAnyTime);
    visit("conditions", self.conditions);
    visit("observation", self.observation);
    visit("startTime", self.started_at, Spelling::kAnyTime);
  }
};

using TrialObject = Object<TrialSpec, TrialStatus>;

}  // namespace trainledger
