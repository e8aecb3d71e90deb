#pragma once

#include "services/model/study_summary.h"
#include "services/reduce/study.h"
#include "storage/store.h"

namespace trainledger::projections {

storage::StudyRow study_row(const reduce::Study& study, const StudySummary& summary, bool live);

StudySummary study_in(const storage::StudyRow& row);

}  // namespace trainledger::projections
