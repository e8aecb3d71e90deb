#pragma once

#include "services/engine/backend.h"
#include "services/engine/recorder.h"
#include "services/reduce/fleet.h"

namespace trainledger::engine {

// Services and unhealthy nodes. They belong to no job, and may bear on several.
class JobContext {
 public:
  explicit JobContext(Recorder& recorder) : recorder_(recorder) {}

  static bool holds_kind(const std::string& kind) { return kind == names::kService || kind == names::kNode; }

  void take(Observation seen);
  void take(const Listed& listed);
  // Copies into the job's stream what has changed about its Service and nodes.
  void show(const reduce::Job& job);
  void forget(const std::string& stream);

  // False only if the nodes are watched, and none has this name.
  bool may_have_node(const std::string& name) const { return nodes_.empty() || nodes_.contains(name); }
  reduce::Fleet fleet() const { return {recorder_.ledger().node_records(), std::ssize(nodes_), not_ready_}; }

 private:
  void count_not_ready();

  Recorder& recorder_;
  StringMap nodes_;  // The UIDs of all, by name.
  int64_t not_ready_ = 0;
  std::map<std::string, Observation> objects_;                 // By object key.
  std::set<std::string> listed_;                               // Key prefixes within which absence means deletion.
  std::map<std::string, std::vector<std::string>> interests_;  // Keys by stream.
  std::set<std::pair<std::string, std::string>> interested_;   // Key and stream.
};

}  // namespace trainledger::engine
