#pragma once

#include <set>

#include "services/model/observation.h"

namespace trainledger::engine {

// Observations whose owner is not known yet. Most will never have one, so the oldest give way.
class Orphans {
 public:
  explicit Orphans(size_t capacity) : capacity_(capacity) {}

  void hold(Observation seen, Millis now);
  // Those that name this owner, in the order in which they came.
  std::vector<Observation> claim(const std::string& owner);
  void drop_before(Millis time);

 private:
  struct Held {
    Observation seen;
    Millis since;
  };

  Observation take(int64_t ticket);

  size_t capacity_;
  int64_t next_ticket_ = 0;
  std::map<int64_t, Held> held_;
  std::set<std::pair<std::string, int64_t>> tickets_by_owner_;
};

}  // namespace trainledger::engine
