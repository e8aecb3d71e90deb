#pragma once

#include <memory>
#include <unordered_map>

#include "storage/sql/connection.h"
#include "storage/sqlite/packer.h"

struct sqlite3;
struct sqlite3_stmt;

namespace trainledger::storage::sqlite {

using sql::Row;
using sql::Value;

class Connection final : public sql::Connection {
 public:
  Connection(std::string path, bool writable);

  void run_script(const std::string& sql) override;
  void run(const std::string& sql, const std::vector<Value>& values = {}) override;
  void query(const std::string& sql, const std::vector<Value>& values,
             const std::function<bool(const Row&)>& visit) override;
  void transaction(const char* begin, const std::function<void()>& work) override;
  const std::string& store_name() const override { return path_; }

 private:
  void check(int result) const;

  std::string path_;
  Packer packer_;
  std::unique_ptr<sqlite3, int (*)(sqlite3*)> database_;
  std::unordered_map<std::string, std::unique_ptr<sqlite3_stmt, int (*)(sqlite3_stmt*)>> statements_;
};

}  // namespace trainledger::storage::sqlite
