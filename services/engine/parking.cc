#include "services/engine/parking.h"

#include <spdlog/spdlog.h>

#include "services/model/error.h"
#include "services/model/strings.h"
#include "services/reduce/study_decide.h"
#include "services/reduce/study_view.h"
#include "services/reduce/view.h"

namespace trainledger::engine {
namespace {

template <class State>
reduce::Decision guarded_decision(State& state) {
  reduce::Decision decision{.live = false};
  run_or_park(state.parked, [&] { decision = reduce::decide(state); });
  return decision;
}

template <class State>
Json guarded_view(State& state, Json (*view_of)(const State&)) {
  Json view;
  run_or_park(state.parked, [&] { view = view_of(state); });
  if (!view.is_null()) return view;
  return view_of({.uid = state.uid,
                  .position = state.position,
                  .time = state.time,
                  .object = pick(state.object, {"kind", "metadata"}),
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
Json view_or_park(reduce::Job& job) { return guarded_view(job, reduce::job_view); }
Json view_or_park(reduce::Study& study) { return guarded_view(study, reduce::study_view); }

}  // namespace trainledger::engine
