#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

namespace trainledger::storage::sql {

// Text that no statement looks into, so that the database may keep it compressed. It is read back like any other.
struct Packed {
  std::string_view text;
};

// Text is not copied: it must outlive the call that it is passed to.
using Value = std::variant<int64_t, std::string_view, Packed>;

class Row {
 public:
  virtual ~Row() = default;
  virtual int64_t integer(int column) const = 0;
  virtual std::string_view view(int column) const = 0;
  std::string text(int column) const { return std::string(view(column)); }
};

// One connection, used by one thread at a time. It keeps its prepared statements, and throws on every failure.
// A statement has `?` for each value.
class Connection {
 public:
  virtual ~Connection() = default;

  virtual void run_script(const std::string& sql) = 0;
  // Within a transaction it may only be queued, and fail in a later call.
  virtual void run(const std::string& sql, const std::vector<Value>& values = {}) = 0;
  // Calls `visit` for each row, until it returns false. `visit` must not use this connection.
  virtual void query(const std::string& sql, const std::vector<Value>& values,
                     const std::function<bool(const Row&)>& visit) = 0;
  // The first column of the first row; 0 if there is none.
  int64_t integer(const std::string& sql, const std::vector<Value>& values = {});

  // Commits if `work` returns, and rolls back if it throws.
  virtual void transaction(const char* begin, const std::function<void()>& work) = 0;

  // For messages, and so without a password.
  virtual const std::string& store_name() const = 0;
  [[noreturn]] void damaged(const std::string& detail) const;
};

}  // namespace trainledger::storage::sql
