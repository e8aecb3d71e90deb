#pragma once

#include <istream>
#include "services/json/elements.h"
#include "storage/store.h"

namespace trainledger::maintenance {

inline constexpr size_t kMaxRecordBytes = size_t{32} << 20U;

// Calls `visit` for each JSON object of a stream in which they stand one to a line, or indented as kubectl prints them.
void for_each_record(std::istream& input, const std::string& name,
                     const std::function<void(simdjson::dom::element)>& visit);

// Throws a BadRequest unless the event may follow `head` in an export.
void require_order(const storage::Head& head, const Event& event, bool gapless);

}  // namespace trainledger::maintenance
