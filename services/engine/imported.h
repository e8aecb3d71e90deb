#pragma once

#include <functional>
#include "services/model/study_events.h"
#include "storage/store.h"

namespace trainledger::engine {

// Calls `visit` with each trial's history that was imported into this study.
void for_each_import(const storage::Store& store, const std::string& study,
                     const std::function<void(const TrialImported&)>& visit);

}  // namespace trainledger::engine
