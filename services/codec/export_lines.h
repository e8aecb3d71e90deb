#pragma once

#include "services/codec/events.h"
#include "services/json/elements.h"

namespace trainledger::codec {

// Both throw a BadRequest that names what is missing.
LogRecord record_in_line(simdjson::dom::element line);
Event event_in_line(simdjson::dom::element line);

}  // namespace trainledger::codec
