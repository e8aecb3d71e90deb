#pragma once

#include "services/engine/backend.h"
#include "services/engine/recorder.h"
#include "services/reduce/study_decide.h"

namespace trainledger::engine {

// Finds the events of studies' streams: in observations, in the advisor's answers, and in their trials' jobs.
class StudyRouter {
 public:
  explicit StudyRouter(Recorder& recorder) : recorder_(recorder) {}

  // Of a study, which is nullptr if it is new, or of one of its Trials.
  void record(const reduce::Study* study, const Observation& seen);
  void take(const reduce::Study& study, Report report);
  void adopt_as_trial(const reduce::Job& job);
  // Logs what the touched jobs mean for their studies, and what follows from that. `informed` is as for `outcome_for`.
  void advance(const Settings& settings, const reduce::Fleet& fleet, bool informed);

 private:
  void pin(const reduce::Study& study, const Settings& settings);
  void follow_trial(const reduce::Study& study, const std::string& name, const Settings& settings,
                    const reduce::Fleet& fleet, bool informed);
  Ledger& ledger() const { return recorder_.ledger(); }

  Recorder& recorder_;
};

}  // namespace trainledger::engine
