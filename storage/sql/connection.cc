#include "storage/sql/connection.h"

#include <fmt/core.h>

#include "services/model/error.h"

namespace trainledger::storage::sql {

int64_t Connection::integer(const std::string& sql, const std::vector<Value>& values) {
  int64_t value = 0;
  query(sql, values, [&](const Row& row) {
    value = row.integer(0);
    return false;
  });
  return value;
}

void Connection::damaged(const std::string& detail) const {
  throw Error(Code::kInternal,
              fmt::format("the store {} is damaged: {}; restore a backup, or import an export into a new store",
                          store_name(), detail));
}

}  // namespace trainledger::storage::sql
