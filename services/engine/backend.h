#pragma once

#include <functional>
#include <set>
#include <variant>

#include "services/json/json.h"
#include "services/model/effect.h"
#include "services/model/observation.h"
#include "services/reduce/study.h"
#include "storage/output.h"

namespace trainledger::engine {

// Something about a job or study that is not an object: samples, saved output, the result of an effect.
struct Report {
  std::string stream;
  EventBody body;
  std::string actor;
};

// A list is complete: whatever of this kind it did not hold has been deleted. An empty `ns` is all namespaces.
struct Listed {
  std::string kind;
  std::string ns;
  std::set<std::string> uids;
  int64_t version = 0;  // If set, an object that was seen at a later version is too new to be in the list.
};

// A source's place, committed together with the events that came before it.
struct Cursor {
  std::string name;
  std::string value;
};

// Nothing could be seen between these times.
struct Gap {
  Millis from = 0;
  Millis to = 0;
  std::string ns;  // Empty for all.
};

using Input = std::variant<Observation, Report, Listed, Cursor, Gap, storage::OutputPiece>;
using Inputs = std::vector<Input>;

// What a backend is shown after each commit. All of it is durable.
struct Round {
  Millis now;
  // The live ones that are not evicted, and those that changed; by UID.
  const std::map<std::string, reduce::Job>& jobs;
  const std::map<std::string, Json>& resources;  // By object key.
  std::set<std::string> changed;
  std::multimap<std::string, Effect> effects;                                        // By job; those that are due.
  std::function<bool(const std::string& job, const std::string& effect_key)> wants;  // Or study.

  std::set<std::string> changed_studies;
  std::vector<std::pair<const reduce::Study*, Effect>> study_effects;  // Those that are due.
};

// Runs jobs, on this machine or on a cluster. Called on the engine's thread, so it must not wait for the network.
class Backend {
 public:
  virtual ~Backend() = default;

  // Starts the round's effects, and returns what it has learned since the last round.
  virtual Inputs advance(const Round& round) = 0;

  // When it wants a round although nothing has changed; 0 for never.
  virtual Millis next_round() const = 0;

  // False while what it has reported may be out of date. Until then no timer fires and no effect runs.
  virtual bool current() const { return true; }
  // False while it has effects enough to work on. Evicted jobs are then left until later.
  virtual bool has_room() const { return true; }
};

}  // namespace trainledger::engine
