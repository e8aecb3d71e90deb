#pragma once

#include "services/engine/clock.h"
#include "services/engine/ledger.h"

namespace trainledger::engine {

// Gives events their place and time, and stages them.
class Recorder {
 public:
  // `ledger` may be replaced between calls.
  Recorder(std::optional<Ledger>& ledger, const Clock& clock) : ledger_(ledger), clock_(clock) {}

  void append(const std::string& stream, EventBody body, const std::string& actor = "");
  // Logs an observation in a job's stream, unless the job knows all that it says.
  void record(const std::string& stream, const Observation& seen);

  Ledger& ledger() const { return *ledger_; }
  Millis now() const { return clock_.now(); }
  // That of the next event. It never goes back.
  Millis event_time() const { return std::max(now(), ledger_->head().time); }

 private:
  std::optional<Ledger>& ledger_;
  const Clock& clock_;
};

}  // namespace trainledger::engine
