#pragma once

#include "services/model/event_parts.h"
#include "services/model/recovery.h"
#include "services/model/sample.h"
#include "services/model/settings.h"

// The events of a job's stream. docs/log.md describes them.
namespace trainledger {

// What a job was rendered from and to. Later changes to the runtime or the renderer leave it alone.
struct Pin {
  Settings settings;
  Manifest runtime;
  JsonText patches;               // Or the placement of a job's replicas.
  std::vector<Manifest> objects;  // The JobSet comes first.
  Note error;
  int64_t resizes = 0;  // How often the job's size had changed.

  using IsRecord = void;
  static void fields(auto& self, auto visit) {
    visit("error", self.error);
    visit("objects", self.objects);
    visit("patches", self.patches);
    visit("resizes", self.resizes);
    visit("runtime", self.runtime);
    visit("settings", self.settings);
  }
  bool operator==(const Pin&) const = default;
};

struct PatternMatch {
  std::string name;
  FailureClass failure_class = FailureClass::kUnknown;
  bool secondary = false;  // The pod only lost its peer.
  std::string hint;        // What to try.
  bool remote = false;     // The fault is a server's, and not the node's.

  using IsRecord = void;
  static void fields(auto& self, auto visit) {
    visit("class", self.failure_class, Spelling::kAlways);
    visit("hint", self.hint);
    visit("name", self.name, Spelling::kAlways);
    visit("remote", self.remote);
    visit("secondary", self.secondary);
  }
  bool operator==(const PatternMatch&) const = default;
};

// The last output of a container that failed or hangs.
struct SavedOutput {
  std::string pod;  // Its UID.
  std::string container;
  std::optional<std::string> text;  // Gone once it is erased.
  std::optional<int64_t> rank;      // The one that failed.
  std::optional<PatternMatch> match;
  std::string occasion;     // Tells one reading of the output from another.
  std::string cause;        // The line that says why. It is erased with the text.
  Millis last_line_at = 0;  // Only of a pod that hangs.

  void erase() {
    text.reset();
    cause.clear();
  }

  using IsRecord = void;
  static void fields(auto& self, auto visit) {
    visit("cause", self.cause);
    visit("container", self.container, Spelling::kAlways);
    visit("lastLineAt", self.last_line_at);
    visit("match", self.match);
    visit("occasion", self.occasion);
    visit("pod", self.pod, Spelling::kAlways);
    visit("rank", self.rank);
    visit("text", self.text);
  }
  bool operator==(const SavedOutput&) const = default;
};

struct ObjectObserved : ObjectUpdate {
  static constexpr const char* kType = "object.observed";
};
struct ObjectDeleted : ObjectUpdate {
  static constexpr const char* kType = "object.deleted";
};
struct JobPinned : Pin {
  static constexpr const char* kType = "job.pinned";
};
struct JobFinished : Outcome {
  static constexpr const char* kType = "job.finished";
};
struct OutputSaved : SavedOutput {
  static constexpr const char* kType = "output.saved";
};
struct OutputErased : NoFields {
  static constexpr const char* kType = "output.erased";
};
// What is not given stays as it is.
struct JobNoted {
  static constexpr const char* kType = "job.noted";
  std::optional<std::string> notes;
  std::optional<std::vector<std::string>> tags;

  using IsRecord = void;
  static void fields(auto& self, auto visit) {
    visit("notes", self.notes);
    visit("tags", self.tags);
  }
};
struct PodsListed : NoFields {
  static constexpr const char* kType = "pods.listed";
};
struct TimerFired : Timer {
  static constexpr const char* kType = "timer.fired";
};
struct EffectFailed : Refusal {
  static constexpr const char* kType = "effect.failed";
};

struct EffectDone {
  static constexpr const char* kType = "effect.done";

  std::string effect;

  using IsRecord = void;
  static void fields(auto& self, auto visit) { visit("effect", self.effect); }
};

struct ObservationMissed {
  static constexpr const char* kType = "observation.missed";

  Millis from = 0;
  Millis to = 0;

  using IsRecord = void;
  static void fields(auto& self, auto visit) {
    visit("from", self.from, Spelling::kAlways);
    visit("to", self.to, Spelling::kAlways);
  }
};

struct ProgressReported {
  static constexpr const char* kType = "progress.reported";

  JsonText trainer_status;
  std::string report_id;
  std::string checkpoint;

  using IsRecord = void;
  static void fields(auto& self, auto visit) {
    visit("checkpoint", self.checkpoint);
    visit("reportId", self.report_id);
    visit("trainerStatus", self.trainer_status);
  }
};

struct SamplesRecorded {
  static constexpr const char* kType = "samples.recorded";

  std::string pod;
  std::string container;
  std::string cursor;
  std::vector<Sample> samples;
  bool end = false;  // The output has been read to its end.
  std::string error;
  bool tensorboard = false;  // The samples are from its event files.

  using IsRecord = void;
  static void fields(auto& self, auto visit) {
    visit("container", self.container, Spelling::kAlways);
    visit("cursor", self.cursor, Spelling::kAlways);
    visit("end", self.end);
    visit("error", self.error);
    visit("pod", self.pod, Spelling::kAlways);
    visit("samples", self.samples);
    visit("tensorboard", self.tensorboard);
  }
};

struct RecoveryDecided : RecoveryDecision {
  static constexpr const char* kType = "recovery.decided";
};

struct AttemptPlanned : AttemptPlan {
  static constexpr const char* kType = "attempt.planned";
};

// The live pods on these nodes are no longer waited for.
struct PodsAbandoned {
  static constexpr const char* kType = "pods.abandoned";
  std::set<std::string> nodes;
  bool may_train_on = false;  // No peer that they depend on is known to have stopped.

  using IsRecord = void;
  static void fields(auto& self, auto visit) {
    visit("mayTrainOn", self.may_train_on);
    visit("nodes", self.nodes);
  }
};

using JobEvent = std::variant<ObjectObserved, ObjectDeleted, ObservationMissed, JobPinned, JobFinished, JobNoted,
                              ProgressReported, SamplesRecorded, OutputSaved, OutputErased, PodsListed, TimerFired,
                              EffectDone, EffectFailed, RecoveryDecided, AttemptPlanned, PodsAbandoned, Unreadable>;

}  // namespace trainledger
