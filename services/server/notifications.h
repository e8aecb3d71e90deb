#pragma once

#include "services/json/json.h"
#include "storage/store.h"

namespace trainledger::server {

// What a webhook is told of this event; null if it is none of a failure, a recovery, a stall and a quarantine.
// It holds nothing that a pod printed.
Json notification_of(const storage::Store& store, const LogRecord& record);

}  // namespace trainledger::server
