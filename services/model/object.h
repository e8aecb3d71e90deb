#pragma once

#include "services/model/parsed.h"
#include "services/model/record.h"
#include "services/model/strings.h"
#include "services/model/time.h"

namespace trainledger {

struct Owner {
  std::string kind;
  std::string uid;

  using IsRecord = void;
  static void fields(auto& self, auto visit) {
    visit("kind", self.kind);
    visit("uid", self.uid);
  }
};

struct Metadata {
  std::string name;
  std::string ns;
  std::string uid;
  Millis created_at = 0;
  std::optional<Millis> deleting_at;
  StringMap labels;
  StringMap annotations;
  std::vector<Owner> owners;

  using IsRecord = void;
  static void fields(auto& self, auto visit) {
    visit("annotations", self.annotations);
    visit("creationTimestamp", self.created_at, Spelling::kTime);
    visit("deletionTimestamp", self.deleting_at, Spelling::kAnyTime);
    visit("labels", self.labels);
    visit("name", self.name);
    visit("namespace", self.ns);
    visit("ownerReferences", self.owners);
    visit("uid", self.uid);
  }
};

struct Identity {
  std::string api_version;
  std::string kind;
  Metadata metadata;

  using IsRecord = void;
  static void fields(auto& self, auto visit) {
    visit("apiVersion", self.api_version);
    visit("kind", self.kind);
    visit("metadata", self.metadata);
  }
};

// An object of which the core reads no more than what it is.
using Manifest = Parsed<Identity>;

struct Condition {
  std::string type;
  std::string status;
  std::string reason;
  std::string message;
  Millis since = 0;
  std::optional<Millis> updated_at;
  std::optional<int64_t> observed_generation;

  using IsRecord = void;
  static void fields(auto& self, auto visit) {
    visit("lastTransitionTime", self.since, Spelling::kAnyTime);
    visit("lastUpdateTime", self.updated_at, Spelling::kAnyTime);
    visit("message", self.message, Spelling::kAlways);
    visit("observedGeneration", self.observed_generation);
    visit("reason", self.reason, Spelling::kAlways);
    visit("status", self.status, Spelling::kAlways);
    visit("type", self.type, Spelling::kAlways);
  }
  bool operator==(const Condition&) const = default;
};

using Conditions = std::vector<Condition>;

// Whether they say the same. Times differ between controllers, and say nothing new.
bool agree(const Conditions& ours, const Conditions& theirs);

struct NamedValue {
  std::string name;
  std::string value;

  using IsRecord = void;
  static void fields(auto& self, auto visit) {
    visit("name", self.name, Spelling::kAlways);
    visit("value", self.value, Spelling::kAlways);
  }
  bool operator==(const NamedValue&) const = default;
};

// "Kind/namespace/name", which tells apart the objects that exist at one time.
inline std::string object_key(std::string_view kind, std::string_view ns, std::string_view name) {
  return std::string(kind).append("/").append(ns).append("/").append(name);
}
// What the keys of one kind begin with, in one namespace or (if `ns` is empty) in all.
inline std::string key_prefix(const std::string& kind, const std::string& ns) {
  return kind + "/" + (ns.empty() ? "" : ns + "/");
}

// Where a job's pods report progress, below the service's address. Without "/apis/" it is their token's audience.
std::string progress_audience(std::string_view ns, std::string_view name);

// A Kubernetes object in the three parts that change apart from one another.
template <class Spec, class Status>
struct Object {
  Manifest head;  // All but the other two.
  Parsed<Spec> spec;
  Parsed<Status> status;

  bool is_null() const { return head.is_null(); }
  const std::string& kind() const { return head->kind; }
  const std::string& name() const { return head->metadata.name; }
  const std::string& ns() const { return head->metadata.ns; }
  const std::string& uid() const { return head->metadata.uid; }
  std::string key() const { return object_key(kind(), ns(), name()); }
  Millis created_at() const { return head->metadata.created_at; }
  bool is_terminating() const { return head->metadata.deleting_at.has_value(); }
  const StringMap& labels() const { return head->metadata.labels; }
  const std::string& label(std::string_view name) const { return value_in(labels(), name); }
  const std::string& annotation(std::string_view name) const { return value_in(head->metadata.annotations, name); }

  // That of this type, if it has this status; else nullptr.
  const Condition* condition(std::string_view type, std::string_view wanted = "True") const {
    const auto found = std::ranges::find(status->conditions, type, &Condition::type);
    return found != status->conditions.end() && found->status == wanted ? &*found : nullptr;
  }
  // 0 without it.
  Millis condition_since(std::string_view type, std::string_view wanted = "True") const {
    const Condition* found = condition(type, wanted);
    return found != nullptr ? found->since : 0;
  }

  std::string text() const {
    std::string whole(head.text());
    for (const auto& [name, part] : {std::pair("\"spec\":", spec.text()), {"\"status\":", status.text()}}) {
      if (part == "null") continue;
      whole.pop_back();
      whole.append(whole.size() > 1 ? "," : "").append(name).append(part).append("}");
    }
    return whole;
  }

  bool operator==(const Object&) const = default;
};

}  // namespace trainledger
