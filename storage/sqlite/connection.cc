#include "storage/sqlite/connection.h"

#include <fmt/core.h>
#include <sqlite3.h>

#include <map>
#include "services/model/error.h"

namespace trainledger::storage::sqlite {

namespace {

class CurrentRow final : public Row {
 public:
  CurrentRow(sqlite3_stmt* statement, Packer& packer) : statement_(statement), packer_(packer) {}

  int64_t integer(int column) const override { return sqlite3_column_int64(statement_, column); }
  std::string_view view(int column) const override {
    const bool packed = sqlite3_column_type(statement_, column) == SQLITE_BLOB;
    const auto* start = static_cast<const char*>(sqlite3_column_blob(statement_, column));
    const std::string_view bytes(start, sqlite3_column_bytes(statement_, column));
    if (!packed) return bytes;
    const auto [text, added] = unpacked_.try_emplace(column);
    // Damage is left for the reader to find, who can say where it is.
    if (added) text->second = packer_.unpack(bytes).value_or("");
    return text->second;
  }

 private:
  sqlite3_stmt* statement_;
  Packer& packer_;
  mutable std::map<int, std::string> unpacked_;
};

}  // namespace

Connection::Connection(std::string path, bool writable) : path_(std::move(path)), database_(nullptr, sqlite3_close_v2) {
  sqlite3* database = nullptr;
  // Its statistics put one lock around every allocation, with which a slow reader would hold up all others.
  [[maybe_unused]] static const int kConfigured = sqlite3_config(SQLITE_CONFIG_MEMSTATUS, 0);
  const int mode = writable ? SQLITE_OPEN_READWRITE : SQLITE_OPEN_READONLY;
  const int result = sqlite3_open_v2(path_.c_str(), &database, mode | SQLITE_OPEN_NOMUTEX, nullptr);
  database_.reset(database);
  check(result);
  sqlite3_busy_timeout(database, 5000);
}

void Connection::run_script(const std::string& sql) {
  check(sqlite3_exec(database_.get(), sql.c_str(), nullptr, nullptr, nullptr));
}

void Connection::run(const std::string& sql, const std::vector<Value>& values) {
  query(sql, values, [](const Row&) { return true; });
}

void Connection::query(const std::string& sql, const std::vector<Value>& values,
                       const std::function<bool(const Row&)>& visit) {
  auto cached = statements_.find(sql);
  if (cached == statements_.end()) {
    sqlite3_stmt* prepared = nullptr;
    check(sqlite3_prepare_v3(database_.get(), sql.c_str(), -1, SQLITE_PREPARE_PERSISTENT, &prepared, nullptr));
    cached = statements_.try_emplace(sql, prepared, sqlite3_finalize).first;
  }
  const std::unique_ptr<sqlite3_stmt, int (*)(sqlite3_stmt*)> statement(cached->second.get(), sqlite3_reset);
  int index = 0;
  for (const Value& value : values) {
    if (const auto* text = std::get_if<std::string_view>(&value)) {
      check(sqlite3_bind_text64(statement.get(), ++index, text->empty() ? "" : text->data(), text->size(),
                                SQLITE_STATIC, SQLITE_UTF8));
    } else if (const auto* packed = std::get_if<sql::Packed>(&value)) {
      const std::string bytes = packer_.pack(packed->text);
      check(sqlite3_bind_blob64(statement.get(), ++index, bytes.data(), bytes.size(), SQLITE_TRANSIENT));
    } else {
      check(sqlite3_bind_int64(statement.get(), ++index, std::get<int64_t>(value)));
    }
  }
  for (int result = sqlite3_step(statement.get()); result != SQLITE_DONE; result = sqlite3_step(statement.get())) {
    if (result != SQLITE_ROW) check(result);
    if (!visit(CurrentRow(statement.get(), packer_))) break;
  }
}

void Connection::transaction(const char* begin, const std::function<void()>& work) {
  run(begin);
  try {
    work();
    run("COMMIT");
  } catch (...) {
    // After some errors SQLite has rolled back already, and this fails harmlessly.
    sqlite3_exec(database_.get(), "ROLLBACK", nullptr, nullptr, nullptr);
    throw;
  }
}

void Connection::check(int result) const {
  if (result == SQLITE_OK) return;
  const char* message = sqlite3_errmsg(database_.get());
  // Our SQL is fixed, so a plain error means that a table or column is missing.
  if (result == SQLITE_CORRUPT || result == SQLITE_NOTADB || result == SQLITE_ERROR) damaged(message);
  throw Error(Code::kUnavailable, fmt::format("the store {} cannot be used: {}", path_, message));
}

}  // namespace trainledger::storage::sqlite
