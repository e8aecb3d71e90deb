#include "storage/sqlite/memory_store.h"

#include "storage/sqlite/format.h"

namespace trainledger::storage {

MemoryStore::MemoryStore() : SqlStore(sqlite::kDialect), connection_(":memory:", /*writable=*/true) {
  sqlite::migrate(connection_);
}

std::shared_ptr<sql::Connection> MemoryStore::reader() const {
  return {std::make_shared<std::lock_guard<std::recursive_mutex>>(turn_), &connection_};
}

void MemoryStore::write(const std::function<void(sql::Connection&)>& work) {
  const std::lock_guard lock(turn_);
  connection_.transaction("BEGIN", [&] { work(connection_); });
}

}  // namespace trainledger::storage
