#pragma once

#include "services/model/event_parts.h"
#include "services/model/trial.h"

// The events of a study's stream. docs/log.md describes them.
namespace trainledger {

struct StudyObserved : ObjectUpdate {
  static constexpr const char* kType = "study.observed";
};
struct StudyDeleted : ObjectUpdate {
  static constexpr const char* kType = "study.deleted";
};
struct StudyFinished : Outcome {
  static constexpr const char* kType = "study.finished";
};
struct StudyResumed : NoFields {
  static constexpr const char* kType = "study.resumed";
};
struct StudyTimerFired : Timer {
  static constexpr const char* kType = "study.timer.fired";
};
struct StudyEffectFailed : Refusal {
  static constexpr const char* kType = "study.effect.failed";
};
struct TrialDrawn : Trial {
  static constexpr const char* kType = "trial.drawn";
};
struct TrialObserved : ObjectUpdate {
  static constexpr const char* kType = "trial.observed";
};
struct TrialChanged : TrialChange {
  static constexpr const char* kType = "trial.changed";
};
struct TrialLost : TrialChange {
  static constexpr const char* kType = "trial.lost";
};
struct TrialFinished : TrialChange {
  static constexpr const char* kType = "trial.finished";
};

struct StudyPinned {
  static constexpr const char* kType = "study.pinned";

  bool managed = false;
  std::optional<std::string> warm_start;  // The earlier study's UID; empty if none was found.

  using IsRecord = void;
  static void fields(auto& self, auto visit) {
    visit("managed", self.managed, Spelling::kAlways);
    visit("warmStart", self.warm_start);
  }
};

struct StudyExhausted {
  static constexpr const char* kType = "study.exhausted";

  int64_t number = 0;  // Of the trial that could not be drawn.
  int64_t finished = 0;

  using IsRecord = void;
  static void fields(auto& self, auto visit) {
    visit("finished", self.finished, Spelling::kAlways);
    visit("number", self.number, Spelling::kAlways);
  }
};

struct TrialJudged {
  static constexpr const char* kType = "trial.judged";

  std::string name;
  int64_t marks = 0;  // How many were judged.
  int64_t reruns = 0;
  std::optional<std::string> prune;  // Why it should stop.

  using IsRecord = void;
  static void fields(auto& self, auto visit) {
    visit("marks", self.marks, Spelling::kAlways);
    visit("name", self.name, Spelling::kAlways);
    visit("prune", self.prune);
    visit("reruns", self.reruns, Spelling::kAlways);
  }
};

// What Katib's database held of a trial that Katib ran.
struct TrialImported {
  static constexpr const char* kType = "trial.imported";

  std::string name;
  std::vector<Sample> samples;

  using IsRecord = void;
  static void fields(auto& self, auto visit) {
    visit("name", self.name, Spelling::kAlways);
    visit("samples", self.samples);
  }
};

using StudyEvent = std::variant<StudyObserved, StudyDeleted, StudyPinned, StudyFinished, StudyResumed, StudyExhausted,
                                StudyTimerFired, StudyEffectFailed, TrialDrawn, TrialObserved, TrialChanged,
                                TrialJudged, TrialLost, TrialFinished, TrialImported, Unreadable>;

}  // namespace trainledger
