#pragma once

#include "api/call.h"

namespace trainledger::api {

// Of a job or a study.
Response timeline_response(const storage::Store& store, const storage::JobRow& of, Position until);

}  // namespace trainledger::api
