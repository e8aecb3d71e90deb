#pragma once

#include <variant>
#include "services/model/job_object.h"
#include "services/model/names.h"
#include "services/model/pod.h"
#include "services/model/study_object.h"

namespace trainledger {

// A Kubernetes Event of type Warning.
struct Warning {
  std::string about_kind;
  std::string about_name;
  std::string about_uid;
  Note note;
  Millis last_at = 0;

  using IsRecord = void;
  static void fields(auto& self, auto visit) {
    visit("aboutKind", self.about_kind, Spelling::kAlways);
    visit("aboutName", self.about_name, Spelling::kAlways);
    visit("aboutUid", self.about_uid, Spelling::kAlways);
    visit("lastAt", self.last_at, Spelling::kAlways);
    visit("note", self.note, Spelling::kAlways);
  }
  bool operator==(const Warning&) const = default;
};

// Kueue's record of a job.
struct Workload {
  std::string queue;
  bool active = true;
  bool admitted = false;
  Note waiting;
  Note evicted;

  using IsRecord = void;
  static void fields(auto& self, auto visit) {
    visit("active", self.active, Spelling::kAlways);
    visit("admitted", self.admitted, Spelling::kAlways);
    visit("evicted", self.evicted, Spelling::kAlways);
    visit("queue", self.queue, Spelling::kAlways);
    visit("waiting", self.waiting, Spelling::kAlways);
  }
  bool operator==(const Workload&) const = default;
};

// What is kept of an object. A Note is a node's problem. Other kinds stay text, which is null if only the deletion is
// known.
using ObjectState =
    std::variant<JsonText, JobObject, JobSet, StudyObject, TrialObject, ServiceSpec, Pod, Warning, Workload, Note>;

// The defaults, if it has another type.
template <class State>
const State& state_as(const ObjectState& state) {
  static const State kNone{};
  const State* typed = std::get_if<State>(&state);
  return typed != nullptr ? *typed : kNone;
}

// One observation of an object, cut down to what the log keeps of it.
struct Observation {
  std::string kind;
  std::string ns;
  std::string name;
  std::string uid;
  int64_t version = 0;              // Its resourceVersion; 0 where there is none to compare.
  std::vector<std::string> owners;  // UIDs through which it may belong to a job.
  ObjectState state;
  bool deleted = false;
  bool inferred = false;  // The deletion was not seen: the object was missing later.
  bool listed = false;    // From a list, so what led up to it was not seen.
  bool rewound = false;   // The cluster was restored from a backup, so it is current although its version is lower.
  std::string actor;
};

inline Observation observation_of(const Pod& pod, const std::string& ns, bool deleted = false) {
  return {.kind = names::kPod,
          .ns = ns,
          .name = pod.name,
          .uid = pod.uid,
          .owners = {pod.job_set},
          .state = pod,
          .deleted = deleted};
}

}  // namespace trainledger
