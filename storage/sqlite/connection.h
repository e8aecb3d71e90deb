#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

struct sqlite3;
struct sqlite3_stmt;

namespace trainledger::storage::sqlite {

// Text is not copied: it must outlive the call that it is passed to.
using Value = std::variant<int64_t, std::string_view>;

class Row {
 public:
  explicit Row(sqlite3_stmt* statement) : statement_(statement) {}
  int64_t integer(int column) const;
  std::string_view view(int column) const;
  std::string text(int column) const { return std::string(view(column)); }

 private:
  sqlite3_stmt* statement_;
};

// One connection, used by one thread at a time. It keeps its prepared statements, and throws on every failure.
class Connection {
 public:
  Connection(std::string path, bool writable);

  void run_script(const std::string& sql);
  void run(const std::string& sql, const std::vector<Value>& values = {});
  // Calls `visit` for each row, until it returns false.
  void query(const std::string& sql, const std::vector<Value>& values, const std::function<bool(const Row&)>& visit);
  int64_t integer(const std::string& sql);

  // Commits if `work` returns, and rolls back if it throws.
  void transaction(const char* begin, const std::function<void()>& work);

  [[noreturn]] void damaged(const std::string& detail) const;

 private:
  void check(int result) const;

  std::string path_;
  std::unique_ptr<sqlite3, int (*)(sqlite3*)> database_;
  std::map<std::string, std::unique_ptr<sqlite3_stmt, int (*)(sqlite3_stmt*)>> statements_;
};

}  // namespace trainledger::storage::sqlite
