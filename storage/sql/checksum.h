#pragma once

#include "services/model/event.h"
#include "storage/sql/connection.h"

namespace trainledger::storage::sql {

int64_t checksum(std::initializer_list<Value> columns);

inline int64_t checksum_of(const LogRecord& event) {
  return checksum({event.position, event.time, event.stream, event.type, event.version, event.actor, event.body});
}

}  // namespace trainledger::storage::sql
