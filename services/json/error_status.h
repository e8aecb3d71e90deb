#pragma once

#include "services/json/json.h"
#include "services/model/error.h"

namespace trainledger {

// The error as a Kubernetes Status object.
Json status_of(const Error& error);

}  // namespace trainledger
