#pragma once

#include "services/model/job_events.h"
#include "services/model/store_events.h"
#include "services/model/study_events.h"

namespace trainledger {

inline constexpr int kEventVersion = 1;
inline constexpr const char* kStoreStream = "store";
inline constexpr const char* kSettingsStream = "settings";

using EventBody = std::variant<StoreEvent, JobEvent, StudyEvent>;

struct Event {
  Position position = 0;
  Millis time = 0;
  std::string stream;
  std::string actor;
  EventBody body;
};

// An event as the log holds it. codec/events.h turns the one into the other.
struct LogRecord {
  Position position = 0;
  Millis time = 0;
  std::string stream;
  std::string type;
  int64_t version = kEventVersion;
  std::string actor;
  std::string body;  // JSON text.

  bool operator==(const LogRecord&) const = default;
};

// A visitor of a variant, with a function for each alternative.
template <class... Cases>
struct Overloaded : Cases... {
  using Cases::operator()...;
};
template <class... Cases>
Overloaded(Cases...) -> Overloaded<Cases...>;

inline bool belongs_to_job(const Event& event) { return std::holds_alternative<JobEvent>(event.body); }
inline bool belongs_to_study(const Event& event) { return std::holds_alternative<StudyEvent>(event.body); }

// The body as this type of event, or as a part that several types share; nullptr if it is another.
template <class T>
const T* body_as(const EventBody& body) {
  const auto match = []<class Given>(const Given& given) -> const T* {
    if constexpr (std::is_base_of_v<T, Given>) return &given;
    return nullptr;
  };
  return std::visit([&](const auto& of_stream) { return std::visit(match, of_stream); }, body);
}

// An observation or the deletion of a pod, of whichever kind of job; else nullptr.
inline const Pod* pod_in(const Event& event) {
  const auto* update = body_as<ObjectUpdate>(event.body);
  return update != nullptr ? std::get_if<Pod>(&update->state) : nullptr;
}

}  // namespace trainledger
