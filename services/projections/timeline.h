#pragma once

#include "services/reduce/reduce.h"
#include "storage/store.h"

namespace trainledger::projections {

void add_timeline_row(const Event& event, const std::vector<reduce::TimelineEntry>& timeline,
                      storage::HistoryRows& rows);

}  // namespace trainledger::projections
