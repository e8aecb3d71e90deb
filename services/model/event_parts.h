#pragma once

#include "services/model/observation.h"

// What the events of several kinds of stream have in common.
namespace trainledger {

using Position = int64_t;

// An observation as it is logged.
struct ObjectUpdate {
  std::string kind;
  std::string name;
  std::string uid;
  ObjectState state;  // A spec that has not changed is left out.
  int64_t resource_version = 0;
  bool inferred = false;
  bool deleted = false;  // This and `last` are only of a Trial.
  bool last = false;     // No later observation can add anything.

  using IsRecord = void;
  static void fields(auto& self, auto visit) {
    visit("deleted", self.deleted);
    visit("inferred", self.inferred);
    visit("kind", self.kind);
    visit("last", self.last);
    visit("name", self.name, Spelling::kAlways);
    visit("object", self.state, Spelling::kAlways);
    visit("resourceVersion", self.resource_version);
    visit("uid", self.uid);
  }
};

struct Outcome {
  bool succeeded = false;
  Note note;
  bool from_job_set = false;  // Then the pods know the cause better than the note does.

  using IsRecord = void;
  static void fields(auto& self, auto visit) {
    visit("fromJobSet", self.from_job_set);
    visit("note", self.note);
    visit("succeeded", self.succeeded);
  }
  bool operator==(const Outcome&) const = default;
};

struct Timer {
  std::string name;
  Millis at = 0;

  using IsRecord = void;
  static void fields(auto& self, auto visit) {
    visit("at", self.at, Spelling::kAlways);
    visit("name", self.name, Spelling::kAlways);
  }
};

struct Refusal {
  std::string effect;  // Its key.
  int64_t code = 0;
  std::string message;
  bool permanent = false;

  using IsRecord = void;
  static void fields(auto& self, auto visit) {
    visit("code", self.code);
    visit("effect", self.effect);
    visit("message", self.message, Spelling::kAlways);
    visit("permanent", self.permanent, Spelling::kAlways);
  }
};

struct NoFields {
  using IsRecord = void;
  static void fields(auto& /*self*/, auto /*visit*/) {}
};

// In place of a stored event whose body does not fit its type. It parks its job or study, and is never written.
struct Unreadable : NoFields {
  static constexpr const char* kType = "";

  std::string why;
};

}  // namespace trainledger
