#pragma once

#include "storage/sql/sql_store.h"
#include "storage/sqlite/connection.h"

namespace trainledger::storage {

// A SQLite store without a file, for replay, preflight and simulation. Reads and writes take turns on one connection.
class MemoryStore : public sql::SqlStore {
 public:
  MemoryStore();

  int64_t size_bytes() const override { return log_bytes(); }
  int64_t used_bytes() const override { return log_bytes(); }

 private:
  std::shared_ptr<sql::Connection> reader() const override;
  std::unique_ptr<sql::Connection> connect_to_read() const override {
    throw std::logic_error("a store in memory has one connection");
  }
  void write(const std::function<void(sql::Connection&)>& work) override;

  mutable std::recursive_mutex turn_;
  mutable sqlite::Connection connection_;
};

}  // namespace trainledger::storage
