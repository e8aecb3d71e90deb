#pragma once

#include "services/model/observation.h"
#include "services/reduce/usage.h"

namespace trainledger::reduce {

struct TimelineEntry {
  Millis time = 0;
  bool warning = false;
  std::string reason;
  std::string message;
  std::string pod;
};

struct Point {
  std::string source;  // "report", or the replicated job and rank that printed it.
  int64_t attempt = 0;
  Sample sample;
};

// What an event adds to the history that is kept in tables, and not in the job's state.
struct History {
  std::vector<TimelineEntry> timeline;
  std::vector<Point> points;
  bool usage_changed = false;
  std::vector<AttemptUsage> archived_usage;  // Of attempts whose pods the job has just let go of.
  std::vector<AttemptSummary> archived_attempts;
};

// Folds one event of the job's stream. An event that cannot be read parks the job; it never throws.
History reduce(Job& job, const Event& event);

// Makes a state what it would be had the earlier events come without their saved output.
void erase_saved_output(Job& job);

// The observation as it is logged, or nothing if the job knows all that it says.
std::optional<ObjectUpdate> update_from(const Job& job, const Observation& seen);

}  // namespace trainledger::reduce
