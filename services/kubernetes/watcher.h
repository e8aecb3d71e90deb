#pragma once

#include "services/engine/backend.h"
#include "services/kubernetes/kinds.h"

namespace trainledger::kubernetes {

// Hands inputs to the engine and returns once they are durable, which holds a watch back. Throws if they are not.
using Sink = std::function<void(engine::Inputs)>;

// Keeps the log up to date with one kind in one namespace, or in all: a paged list, then a watch from its version.
class Watcher {
 public:
  enum class State {
    kStarting,  // Not listed yet.
    kWatching,
    kAbsent,     // The cluster does not serve this kind. It is asked for again.
    kForbidden,  // Likewise.
    kBroken,     // Cut off for now.
  };

  Watcher(Client& client, const WatchedKind& kind, std::string ns) : client_(client), kind_(kind), ns_(std::move(ns)) {}

  std::string cursor_name() const { return "watch/" + kind_.logged_kind() + "/" + ns_; }

  // Takes in what happened since `cursor`, if the API server still remembers it. Then, once `may_list` says that the
  // owners are known, lists and watches until it is stopped.
  void run(const Sink& sink, const std::string& cursor, const std::function<bool()>& may_list,
           const std::stop_token& stop);

  // One whole list. Returns the version to watch from.
  std::string list(const Sink& sink, const std::stop_token& stop);

  const WatchedKind& kind() const { return kind_; }
  State state() const { return state_; }
  // When the API server last sent anything, a bookmark included; 0 if it has not yet.
  Millis heard_at() const { return heard_at_; }

 private:
  void catch_up(const Sink& sink, std::string version, const std::stop_token& stop);
  // Returns how many changes it took in.
  size_t watch(const Sink& sink, std::string& version, int64_t seconds, const std::stop_token& stop);
  void take(std::string_view line, std::string& version, engine::Inputs& inputs) const;
  void enter(State state, const std::string& problem = "");
  void note_recovery(const Sink& sink);
  const std::string& api_version() const { return kind_.api_versions[version_index_]; }

  Client& client_;
  const WatchedKind& kind_;
  std::string ns_;
  size_t version_index_ = 0;
  int64_t highest_version_ = 0;
  std::atomic<Millis> heard_at_ = 0;
  Millis blind_since_ = 0;
  bool missed_events_ = false;
  std::atomic<State> state_ = State::kStarting;
  bool has_problem_ = false;
};

}  // namespace trainledger::kubernetes
