#pragma once

#include "services/model/event_parts.h"
#include "services/model/recovery.h"
#include "services/model/settings.h"

// The events that belong to no job or study. docs/log.md describes them.
namespace trainledger {

// Of a runtime, ConfigMap or Secret.
struct ResourceUpdate {
  std::string kind;
  std::string uid;
  JsonText object;
  int64_t resource_version = 0;

  using IsRecord = void;
  static void fields(auto& self, auto visit) {
    visit("kind", self.kind);
    visit("object", self.object);
    visit("resourceVersion", self.resource_version);
    visit("uid", self.uid);
  }
};

struct PrunedStream {
  std::string uid;
  std::string kind;
  std::string ns;

  using IsRecord = void;
  static void fields(auto& self, auto visit) {
    visit("kind", self.kind, Spelling::kAlways);
    visit("namespace", self.ns, Spelling::kAlways);
    visit("uid", self.uid, Spelling::kAlways);
  }
  bool operator==(const PrunedStream&) const = default;
};

// A row of the usage table, which outlasts its job.
struct PrunedUsage {
  std::string stream;
  int64_t attempt = 0;
  std::string ns;
  std::string kind;
  Millis created_at = 0;
  Millis began = 0;
  Millis ended = 0;
  JsonText record;

  using IsRecord = void;
  static void fields(auto& self, auto visit) {
    visit("attempt", self.attempt, Spelling::kAlways);
    visit("began", self.began, Spelling::kAlways);
    visit("createdAt", self.created_at, Spelling::kAlways);
    visit("ended", self.ended, Spelling::kAlways);
    visit("kind", self.kind, Spelling::kAlways);
    visit("namespace", self.ns, Spelling::kAlways);
    visit("record", self.record, Spelling::kAlways);
    visit("stream", self.stream, Spelling::kAlways);
  }
  bool operator==(const PrunedUsage&) const = default;
};

struct SettingsChanged : Settings {
  static constexpr const char* kType = "settings.changed";
};
struct ResourceObserved : ResourceUpdate {
  static constexpr const char* kType = "resource.observed";
};
struct ResourceDeleted : ResourceUpdate {
  static constexpr const char* kType = "resource.deleted";
};

struct StoreCreated {
  static constexpr const char* kType = "store.created";

  std::string origin;

  using IsRecord = void;
  static void fields(auto& self, auto visit) { visit("origin", self.origin, Spelling::kAlways); }
};

struct LogPruned {
  static constexpr const char* kType = "log.pruned";

  std::vector<PrunedStream> streams;
  std::vector<std::pair<Position, Position>> holes;  // Both ends included.
  std::vector<PrunedUsage> usage;

  using IsRecord = void;
  static void fields(auto& self, auto visit) {
    visit("holes", self.holes, Spelling::kAlways);
    visit("streams", self.streams, Spelling::kAlways);
    visit("usage", self.usage, Spelling::kAlways);
  }
};

enum class NodeChange { kNoted, kQuarantined, kLifted };
constexpr auto names_of(NodeChange) { return std::array{"Noted", "Quarantined", "Lifted"}; }

struct NodeRecorded {
  static constexpr const char* kType = "node.recorded";
  NodeChange change = NodeChange::kNoted;
  NodeRecord record;  // The whole of it.

  using IsRecord = void;
  static void fields(auto& self, auto visit) {
    visit("change", self.change, Spelling::kAlways);
    visit("record", self.record, Spelling::kAlways);
  }
};

using StoreEvent =
    std::variant<StoreCreated, SettingsChanged, ResourceObserved, ResourceDeleted, LogPruned, NodeRecorded>;

}  // namespace trainledger
