#pragma once

#include <functional>

#include "services/model/study_summary.h"
#include "services/reduce/decide.h"
#include "services/reduce/study.h"

// A record that makes the core throw must not fail the commit that it shares with others. Its job or study is parked.
namespace trainledger::engine {

// What `work` throws becomes the reason in `parked`, unless it is a failure of the store.
void run_or_park(std::string& parked, const std::function<void()>& work);

reduce::Decision decide_or_park(reduce::Job& job);
reduce::Decision decide_or_park(reduce::Study& study);

// One that cannot be shown is shown with its name and the reason alone.
JobSummary summary_or_park(reduce::Job& job);
StudySummary summary_or_park(reduce::Study& study);

}  // namespace trainledger::engine
