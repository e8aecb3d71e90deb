#include "services/engine/parking.h"

#include <spdlog/spdlog.h>

#include "services/json/utf8.h"
#include "services/model/error.h"
#include "services/model/strings.h"
#include "services/reduce/study_decide.h"
#include "services/reduce/study_summary.h"
#include "services/reduce/summary.h"

namespace trainledger::engine {
namespace {

template <class State>
reduce::Decision guarded_decision(State& state) {
  reduce::Decision decision{.live = false};
  run_or_park(state.parked, [&] { decision = reduce::decide(state); });
  return decision;
}

template <class State>
auto guarded_summary(State& state) {
  std::optional<decltype(reduce::summary_of(state))> summary;
  run_or_park(state.parked, [&] { summary = reduce::summary_of(state); });
  if (summary) return std::move(*summary);
  return reduce::summary_of(State{.uid = state.uid,
                                  .position = state.position,
                                  .time = state.time,
                                  .object = {.head = state.object.head},
                                  .created_at = state.created_at,
                                  .deleted_at = state.deleted_at,
                                  .parked = state.parked});
}

}  // namespace

void run_or_park(std::string& parked, const std::function<void()>& work) {
  try {
    work();
  } catch (const std::exception& failure) {
    const auto* error = dynamic_cast<const Error*>(&failure);
    if (error != nullptr && error->code() >= Code::kInternal) throw;
    if (!parked.empty()) return;
    parked = "its events cannot be acted on: " + shorten(failure.what(), 200);
    spdlog::error("a job or study is parked: {}", parked);
  }
}

reduce::Decision decide_or_park(reduce::Job& job) { return guarded_decision(job); }
reduce::Decision decide_or_park(reduce::Study& study) { return guarded_decision(study); }
JobSummary summary_or_park(reduce::Job& job) { return guarded_summary(job); }
StudySummary summary_or_park(reduce::Study& study) { return guarded_summary(study); }

}  // namespace trainledger::engine
