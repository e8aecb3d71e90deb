#pragma once

#include "services/engine/backend.h"
#include "services/reduce/decide.h"

namespace trainledger::engine {

// The timers and effects that jobs want, and when each is due. It follows from their state, so it is never stored.
class Agenda {
 public:
  // An effect that was wanted before keeps its back-off; a new or changed one is due at once.
  void plan(const std::string& stream, reduce::Decision decision, Millis now);

  // Each effect is due again after a growing pause, for as long as its job still wants it.
  std::multimap<std::string, Effect> take_due_effects(Millis now);
  std::vector<Report> take_due_timers(Millis now);

  bool wants(const std::string& stream, const std::string& key) const {
    const auto found = effects_.find(stream);
    return found != effects_.end() && found->second.contains(key);
  }
  bool wants_effects(const std::string& stream) const { return effects_.contains(stream); }

  Millis next_due() const;
  // Since when the effect that has waited longest is wanted; 0 if there is none.
  Millis oldest_effect() const { return wanted_since_.empty() ? 0 : *wanted_since_.begin(); }

 private:
  struct Pending {
    Effect effect;
    Millis since = 0;
    Millis due = 0;
    Millis pause = 0;
  };

  struct Entry {
    Millis due;
    std::string stream;
    std::string name;
    auto operator<=>(const Entry&) const = default;
  };

  std::map<std::string, std::map<std::string, Pending>> effects_;  // By stream and key.
  std::map<std::string, std::map<std::string, Millis>> timers_;    // By stream and name.
  std::set<Entry> effect_queue_;
  std::set<Entry> timer_queue_;
  std::multiset<Millis> wanted_since_;
};

}  // namespace trainledger::engine
