#pragma once

#include "services/model/study_summary.h"
#include "services/reduce/study.h"

namespace trainledger::reduce {

StudySummary summary_of(const Study& study);
TrialSummary summary_of(const Trial& trial, const StudySpec& spec);

}  // namespace trainledger::reduce
