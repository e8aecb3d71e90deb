#pragma once

#include <concepts>
#include <map>
#include <memory>

#include "storage/sql/connection.h"
#include "storage/sqlite/packer.h"

struct sqlite3;
struct sqlite3_stmt;

namespace trainledger::storage::sqlite {

using sql::Value;

// The row that a statement is at. Without a packer, a blob is read as it is stored.
class Row final : public sql::Row {
 public:
  explicit Row(sqlite3_stmt* statement, Packer* packer = nullptr) : statement_(statement), packer_(packer) {}

  int64_t integer(int column) const override;
  std::string_view view(int column) const override;

 private:
  sqlite3_stmt* statement_;
  Packer* packer_;
  mutable std::map<int, std::string> unpacked_;
};

class Connection final : public sql::Connection {
 public:
  Connection(std::string path, bool writable);

  void run_script(const std::string& sql) override;
  void run(const std::string& sql, const std::vector<Value>& values = {}) override;
  void query(const std::string& sql, const std::vector<Value>& values,
             const std::function<bool(const sql::Row&)>& visit) override;
  // The same for a visitor that takes this database's own Row.
  template <std::invocable<const Row&> Visit>
  void query(const std::string& sql, const std::vector<Value>& values, Visit visit) {
    visit_rows(sql, values, std::move(visit));
  }
  void transaction(const char* begin, const std::function<void()>& work) override;
  const std::string& store_name() const override { return path_; }

 private:
  void visit_rows(const std::string& sql, const std::vector<Value>& values,
                  const std::function<bool(const Row&)>& visit);
  void check(int result) const;

  std::string path_;
  Packer packer_;
  std::unique_ptr<sqlite3, int (*)(sqlite3*)> database_;
  std::map<std::string, std::unique_ptr<sqlite3_stmt, int (*)(sqlite3_stmt*)>> statements_;
};

}  // namespace trainledger::storage::sqlite
