#pragma once

#include "services/reduce/reduce.h"
#include "services/reduce/study.h"

namespace trainledger::reduce {

struct StudyHistory {
  std::vector<TimelineEntry> timeline;
  std::vector<Trial> trials;  // Those that the event changed, as they are now.
};

// Folds one event of the study's stream. An event that cannot be read parks the study; it never throws.
StudyHistory reduce(Study& study, const Event& event);

// An observation of the study or of a Trial as it is logged, or nothing if it changes nothing.
std::optional<ObjectUpdate> update_from(const Study& study, const Observation& seen);

}  // namespace trainledger::reduce
