#pragma once

#include "api/http_server.h"
#include "services/json/json.h"

namespace trainledger::api {

// RFC 4180. A cell that a spreadsheet would run as a formula gets an apostrophe before it.
Response csv_response(const std::vector<std::vector<Json>>& rows, const std::string& file_name);

}  // namespace trainledger::api
