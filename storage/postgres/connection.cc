#include "storage/postgres/connection.h"

#include <fmt/core.h>
#include <libpq-fe.h>

#include <array>
#include <deque>
#include <utility>

#include <re2/re2.h>
#include <cstdlib>
#include <filesystem>
#include "services/json/utf8.h"
#include "services/model/error.h"
#include "services/model/strings.h"

namespace trainledger::storage::postgres {
namespace {

constexpr Oid kBigint = 20;
constexpr Oid kText = 25;
// Both sides block when the answers to a longer pipeline fill the socket.
constexpr size_t kMostQueued = 500;

// PostgreSQL's text cannot hold a NUL. This spelling keeps the order of strings.
std::string escaped(std::string_view text) {
  return replace_all(replace_all(text, "\x01", "\x01\x02"), std::string_view("\0", 1), "\x01\x01");
}

class ResultRow final : public sql::Row {
 public:
  explicit ResultRow(const PGresult* result) : result_(result) {}

  int64_t integer(int column) const override { return parse_integer(stored(column)).value_or(0); }
  std::string_view view(int column) const override {
    const std::string_view text = stored(column);
    if (!contains(text, "\x01")) return text;
    std::string& plain = unescaped_.emplace_back();
    for (size_t i = 0; i < text.size(); ++i)
      plain += text[i] == '\x01' && i + 1 < text.size() ? static_cast<char>(text[++i] - 1) : text[i];
    return plain;
  }

 private:
  std::string_view stored(int column) const {
    return {PQgetvalue(result_, 0, column), static_cast<size_t>(PQgetlength(result_, 0, column))};
  }

  const PGresult* result_;
  mutable std::deque<std::string> unescaped_;
};

std::string numbered(std::string_view sql) {
  std::string output;
  int count = 0;
  for (const char c : sql) output += c == '?' ? fmt::format("${}", ++count) : std::string(1, c);
  return output;
}

bool is_failure(const PGresult* result) {
  const ExecStatusType status = PQresultStatus(result);
  return status == PGRES_FATAL_ERROR || status == PGRES_BAD_RESPONSE || status == PGRES_PIPELINE_ABORTED;
}

}  // namespace

namespace {

std::map<std::string, std::string> parts_of(const std::string& url) {
  // libpq's own message would quote the URL, password and all.
  const std::unique_ptr<PQconninfoOption, void (*)(PQconninfoOption*)> options(PQconninfoParse(url.c_str(), nullptr),
                                                                               PQconninfoFree);
  if (!options)
    throw Error(Code::kBadRequest,
                "--store: is not a valid PostgreSQL URL; percent-encode what is special in the password");
  std::map<std::string, std::string> parts;
  for (const PQconninfoOption* option = options.get(); option->keyword != nullptr; ++option) {
    if (option->val != nullptr) parts[option->keyword] = option->val;
  }
  return parts;
}

}  // namespace

std::string identity(const std::string& url) { return display_name(url) + parts_of(url)["options"]; }

std::string password_in(const std::string& url) {
  const std::string given = parts_of(url)["password"];
  const char* inherited = std::getenv("PGPASSWORD");
  return given.empty() && inherited != nullptr ? inherited : given;
}

std::map<std::string, std::string> defaults_for(const std::string& url) {
  static const RE2 kThisMachine(R"(|[/@].*|localhost|127(\.\d+){3}|::1)");
  auto parts = parts_of(url);
  const auto variable = [](const char* name) {
    const char* value = std::getenv(name);
    return std::string(value == nullptr ? "" : value);
  };
  const auto setting = [&](const char* name, const char* fallback) {
    return parts.contains(name) ? parts[name] : variable(fallback);
  };
  std::map<std::string, std::string> defaults = {{"connect_timeout", "5"},
                                                 {"tcp_user_timeout", "10000"},
                                                 {"keepalives_idle", "5"},
                                                 {"keepalives_interval", "2"},
                                                 {"keepalives_count", "3"}};
  const std::string addresses = setting("hostaddr", "PGHOSTADDR");
  const std::string hosts = addresses.empty() ? setting("host", "PGHOST") : addresses;
  if (contains(hosts, ",") && setting("target_session_attrs", "PGTARGETSESSIONATTRS").empty())
    defaults["target_session_attrs"] = "primary";

  const auto is_remote = [](std::string_view host) {
    return !RE2::FullMatch({host.data(), host.size()}, kThisMachine);
  };
  if (std::ranges::none_of(split(hosts, ','), is_remote) || !setting("sslmode", "PGSSLMODE").empty()) return defaults;
  defaults["sslmode"] = "verify-full";
  // Before version 16, libpq does not know the system's authorities.
  const std::string own = variable("HOME") + "/.postgresql/root.crt";
  if (!setting("sslrootcert", "PGSSLROOTCERT").empty() || std::filesystem::exists(own)) return defaults;
  for (const std::string& file : {variable("SSL_CERT_FILE"), std::string("/etc/ssl/certs/ca-certificates.crt"),
                                  std::string("/etc/pki/tls/certs/ca-bundle.crt")}) {
    if (std::filesystem::exists(file)) defaults.emplace("sslrootcert", file);
  }
  return defaults;
}

std::string display_name(const std::string& url) {
  auto parts = parts_of(url);
  if (contains(parts["host"] + parts["port"] + parts["dbname"], "@"))
    throw Error(Code::kBadRequest, "--store: has a second \"@\"; percent-encode what is special in the password");
  return fmt::format("postgresql://{}{}{}/{}", parts["host"], parts["port"].empty() ? "" : ":", parts["port"],
                     parts["dbname"]);
}

Connection::Connection(std::string url, std::string role, bool keeps_session)
    : url_(std::move(url)),
      role_(std::move(role)),
      name_(display_name(url_)),
      keeps_session_(keeps_session),
      connection_(nullptr, PQfinish) {}

void Connection::connect() {
  if (connection_) return;
  if (in_transaction_)
    throw Error(Code::kUnavailable, fmt::format("the store {} cannot be used: the connection was lost", name_));
  // What comes before the URL is a default; what comes after it is ours to decide.
  const auto defaults = defaults_for(url_);
  std::vector<const char*> keys, values;
  for (const auto& [key, value] : defaults) {
    keys.push_back(key.c_str());
    values.push_back(value.c_str());
  }
  keys.insert(keys.end(), {"dbname", "application_name", "client_encoding", nullptr});
  values.insert(values.end(), {url_.c_str(), role_.c_str(), "UTF8", nullptr});
  connection_.reset(PQconnectdbParams(keys.data(), values.data(), /*expand_dbname=*/1));
  if (PQstatus(connection_.get()) != CONNECTION_OK) fail(nullptr);
  PQsetNoticeProcessor(connection_.get(), [](void*, const char*) {}, nullptr);
  // An acknowledged event must be on disk, whatever the database's default; a stricter setting stays.
  run_script(
      "SELECT set_config('synchronous_commit', 'on', false) WHERE current_setting('synchronous_commit') = 'off';"
      // So that the server, too, soon lets go of a session whose other end is gone, and of its locks.
      "SET tcp_keepalives_idle = 5; SET tcp_keepalives_interval = 2; SET tcp_keepalives_count = 3; SET "
      "tcp_user_timeout = 10000");
  if (role_ == kWriterRole) run_script("SET idle_in_transaction_session_timeout = '10s'; SET lock_timeout = '5s'");
}

void Connection::close() {
  connection_.reset();
  statements_.clear();
  queued_ = 0;
}

void Connection::fail(const PGresult* result) {
  const auto part = [&](int code) {
    const char* found = result == nullptr ? nullptr : PQresultErrorField(result, code);
    return std::string(found == nullptr ? "" : found);
  };
  const std::string state = part(PG_DIAG_SQLSTATE);
  std::string message = part(PG_DIAG_MESSAGE_PRIMARY);
  if (message.empty()) message = PQerrorMessage(connection_.get());
  message = shorten(trim(message.substr(0, message.find('\n'))), 500);
  if (result == nullptr && (contains(message, "SSL") || contains(message, "certificate")) &&
      defaults_for(url_).contains("sslmode"))
    message +=
        "; a server on another machine is verified unless the URL sets sslmode, and sslrootcert names its authority";
  close();
  // Corrupt data or index; or, since our SQL is fixed, a table or column that is missing.
  if (state == "XX001" || state == "XX002" || state == "42P01" || state == "42703") damaged(message);
  throw Error(Code::kUnavailable, fmt::format("the store {} cannot be used: {}", name_, message));
}

Connection::Result Connection::next_result() { return {PQgetResult(connection_.get()), PQclear}; }

void Connection::run_script(const std::string& sql) {
  connect();
  finish_pipeline();
  const Result result(PQexec(connection_.get(), sql.c_str()), PQclear);
  if (is_failure(result.get())) fail(result.get());
}

void Connection::send(const std::string& sql, const std::vector<sql::Value>& values) {
  std::vector<std::string> texts;
  std::vector<Oid> types;
  for (const sql::Value& value : values) {
    const auto* packed = std::get_if<sql::Packed>(&value);
    const auto* text = packed != nullptr ? &packed->text : std::get_if<std::string_view>(&value);
    texts.push_back(text != nullptr ? escaped(*text) : std::to_string(std::get<int64_t>(value)));
    types.push_back(text != nullptr ? kText : kBigint);
  }
  std::vector<const char*> pointers;
  pointers.reserve(texts.size());
  for (const auto& text : texts) pointers.push_back(text.c_str());
  const auto count = static_cast<int>(values.size());
  const auto [statement, added] = statements_.try_emplace(sql, fmt::format("s{}", statements_.size()));
  const char* name = statement->second.c_str();
  if (added && queued_ > 0) {
    if (PQsendPrepare(connection_.get(), name, numbered(sql).c_str(), count, types.data()) == 0) fail(nullptr);
  } else if (added) {
    const Result result(PQprepare(connection_.get(), name, numbered(sql).c_str(), count, types.data()), PQclear);
    if (is_failure(result.get())) fail(result.get());
  }
  if (PQsendQueryPrepared(connection_.get(), name, count, pointers.data(), nullptr, nullptr, 0) == 0) fail(nullptr);
}

void Connection::run(const std::string& sql, const std::vector<sql::Value>& values) {
  if (!in_transaction_) return query(sql, values, [](const sql::Row&) { return true; });
  connect();
  if (queued_++ == 0 && PQenterPipelineMode(connection_.get()) == 0) fail(nullptr);
  send(sql, values);
  if (queued_ >= kMostQueued) finish_pipeline();
}

void Connection::finish_pipeline() {
  if (std::exchange(queued_, 0) == 0) return;
  if (PQpipelineSync(connection_.get()) == 0) fail(nullptr);
  // A null result only separates one statement's from the next.
  for (Result result = next_result(); !result || PQresultStatus(result.get()) != PGRES_PIPELINE_SYNC;
       result = next_result()) {
    if (result ? is_failure(result.get()) : PQstatus(connection_.get()) != CONNECTION_OK) fail(result.get());
  }
  if (PQexitPipelineMode(connection_.get()) == 0) fail(nullptr);
}

void Connection::read_rows(const std::function<bool(const sql::Row&)>& visit, bool& delivered) {
  PQsetSingleRowMode(connection_.get());
  bool wanted = true;
  while (const Result result = next_result()) {
    if (is_failure(result.get())) fail(result.get());
    if (!wanted || PQresultStatus(result.get()) != PGRES_SINGLE_TUPLE) continue;
    delivered = true;
    try {
      wanted = visit(ResultRow(result.get()));
    } catch (...) {
      close();
      throw;
    }
  }
}

void Connection::query(const std::string& sql, const std::vector<sql::Value>& values,
                       const std::function<bool(const sql::Row&)>& visit) {
  // A connection that has lain idle may have died with an earlier run of the server.
  for (bool may_retry = connection_ && !in_transaction_ && !keeps_session_;; may_retry = false) {
    bool delivered = false;
    try {
      connect();
      finish_pipeline();
      send(sql, values);
      return read_rows(visit, delivered);
    } catch (const Error& error) {
      if (!may_retry || delivered || error.code() != Code::kUnavailable) throw;
    }
  }
}

void Connection::transaction(const char* begin, const std::function<void()>& work) {
  run(begin);
  in_transaction_ = true;
  try {
    work();
    // In the same round trip. After a statement that failed it is skipped.
    run("COMMIT");
    finish_pipeline();
  } catch (...) {
    in_transaction_ = false;
    close();
    throw;
  }
  in_transaction_ = false;
}

}  // namespace trainledger::storage::postgres
