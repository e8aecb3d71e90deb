#pragma once

#include "services/model/json.h"
#include "services/model/time.h"

namespace trainledger {

using Position = int64_t;

// docs/log.md describes each type's body.
enum class EventType {
  kStoreCreated,
  kSettingsChanged,
  kResourceObserved,
  kResourceDeleted,
  kLogPruned,
  kObjectObserved,
  kObjectDeleted,
  kObservationMissed,
  kJobPinned,
  kJobFinished,
  kProgressReported,
  kSamplesRecorded,
  kOutputSaved,
  kTimerFired,
  kEffectDone,
  kEffectFailed,
  kOutputErased,
  kPodsListed,
  kStudyObserved,
  kStudyDeleted,
  kStudyPinned,
  kStudyFinished,
  kStudyResumed,
  kStudyExhausted,
  kStudyTimerFired,
  kStudyEffectFailed,
  kTrialDrawn,
  kTrialObserved,
  kTrialChanged,
  kTrialJudged,
  kTrialLost,
  kTrialFinished,
};

inline constexpr int kEventVersion = 1;
inline constexpr const char* kStoreStream = "store";
inline constexpr const char* kSettingsStream = "settings";

const char* name_of(EventType type);

// Throws if the type or version is one that only a newer release knows.
EventType parse_event_type(std::string_view name, int64_t version);

// Whether events of this type make up a job's stream, and not that of a study, a runtime, the settings or the store.
bool belongs_to_job(EventType type);
bool belongs_to_study(EventType type);

struct Event {
  Position position = 0;
  Millis time = 0;
  std::string stream;
  EventType type = EventType::kStoreCreated;
  int version = kEventVersion;
  std::string actor;
  Json body;

  bool operator==(const Event&) const = default;
};

// An event as one line of an export, and back. The reader throws a BadRequest that names what is missing.
Json event_json(const Event& event);
Event read_event(Json line);

}  // namespace trainledger
