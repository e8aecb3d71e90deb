#pragma once

#include <map>
#include <memory>

#include "storage/sql/connection.h"

struct pg_conn;
struct pg_result;

namespace trainledger::storage::postgres {

// "postgresql://host:port/database": all of a URL that may be shown. Throws a BadRequest if libpq cannot read it.
std::string display_name(const std::string& url);
// With the options, which may choose a schema.
std::string identity(const std::string& url);

std::string password_in(const std::string& url);

// libpq's settings for what the URL and the environment leave unsaid.
std::map<std::string, std::string> defaults_for(const std::string& url);

inline constexpr const char* kWriterRole = "trainledger writer";

// Connects when it is first used, and again after it was cut off. Writes within a transaction are pipelined.
class Connection final : public sql::Connection {
 public:
  // `role` is shown in pg_stat_activity. One that `keeps_session` holds locks, so its failures are never hidden by a
  // retry.
  Connection(std::string url, std::string role, bool keeps_session = false);

  void run_script(const std::string& sql) override;
  void run(const std::string& sql, const std::vector<sql::Value>& values = {}) override;
  void query(const std::string& sql, const std::vector<sql::Value>& values,
             const std::function<bool(const sql::Row&)>& visit) override;
  void transaction(const char* begin, const std::function<void()>& work) override;
  const std::string& store_name() const override { return name_; }

  void close();

 private:
  using Result = std::unique_ptr<pg_result, void (*)(pg_result*)>;

  void connect();
  void send(const std::string& sql, const std::vector<sql::Value>& values);
  void read_rows(const std::function<bool(const sql::Row&)>& visit, bool& delivered);
  void finish_pipeline();
  Result next_result();
  // Closes the connection, which ends any transaction, and throws.
  [[noreturn]] void fail(const pg_result* result);

  std::string url_;
  std::string role_;
  std::string name_;
  bool keeps_session_;
  std::unique_ptr<pg_conn, void (*)(pg_conn*)> connection_;
  std::map<std::string, std::string> statements_;  // Their names, by their text.
  bool in_transaction_ = false;
  size_t queued_ = 0;
};

}  // namespace trainledger::storage::postgres
