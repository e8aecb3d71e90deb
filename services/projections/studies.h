#pragma once

#include "services/reduce/study.h"
#include "storage/store.h"

namespace trainledger::projections {

storage::StudyRow study_row(const reduce::Study& study, const Json& view, bool live);

}  // namespace trainledger::projections
