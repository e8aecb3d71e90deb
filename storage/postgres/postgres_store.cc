#include "storage/postgres/postgres_store.h"

#include <fmt/core.h>

#include <cmath>
#include "services/model/embedded.h"
#include "services/model/error.h"
#include "services/model/strings.h"
#include "storage/postgres/lease.h"
#include "storage/sql/log.h"
#include "storage/sql/sql_store.h"
#include "storage/sql/tables.h"

namespace trainledger::storage {
namespace {

constexpr sql::Dialect kDialect{.begin_snapshot = "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY",
                                .scope_entries = "json_each_text(?::json)",
                                .idle_readers = 8};

bool has_table(postgres::Connection& db, std::string_view name) {
  return db.integer("SELECT count(*) FROM pg_tables WHERE schemaname = current_schema() AND tablename = ?", {name}) > 0;
}

// 0 where there is no store.
int64_t format_of(postgres::Connection& db) {
  if (!has_table(db, "trainledger_format")) return 0;
  const int64_t version = db.integer("SELECT version FROM trainledger_format");
  const auto known = std::ssize(embedded::postgres_migrations());
  if (version > known) {
    throw Error(
        Code::kConflict,
        fmt::format(
            "the store {} was written by a newer release (format {}; this one knows up to {}); upgrade trainledger",
            db.store_name(), version, known));
  }
  if (version < 1) db.damaged("it has no format version");
  return version;
}

// Within a transaction.
void migrate(postgres::Connection& db) {
  db.run_script("SET LOCAL lock_timeout = 0");
  db.integer("SELECT 1 FROM pg_advisory_xact_lock(1414284360, hashtext(current_schema()))");
  const auto migrations = embedded::postgres_migrations();
  const int64_t found = format_of(db);
  if (found == 0 && (has_table(db, "events") || has_table(db, "jobs"))) {
    throw Error(Code::kBadRequest,
                fmt::format("{} has tables, but is not a trainledger store; give it a database or schema of its own",
                            db.store_name()));
  }
  for (int64_t version = found; version < std::ssize(migrations); ++version) {
    db.run_script(std::string(migrations[version].content));
    db.run("UPDATE trainledger_format SET version = ?", {version + 1});
  }
  if (found < std::ssize(migrations))
    sql::check_tables(db,
                      "SELECT table_name::text, column_name::text FROM information_schema.columns WHERE table_schema = "
                      "current_schema() ORDER BY 1, ordinal_position");
}

class PostgresStore final : public sql::SqlStore {
 public:
  PostgresStore(std::string url, Access access)
      : SqlStore(kDialect), url_(std::move(url)), writer_(url_, postgres::kWriterRole) {
    if (access == Access::kWrite) {
      writer_.transaction("BEGIN", [&] { migrate(writer_); });
      lease_ = std::make_unique<postgres::Lease>(url_);
      return;
    }
    const int64_t format = format_of(writer_);
    lacks_tables = format < std::ssize(embedded::postgres_migrations());
    if (format == 1) log_format = sql::LogFormat::kRows;
    if (format == 0) throw Error(Code::kBadRequest, fmt::format("there is no store at {}", writer_.store_name()));
    if (access == Access::kVerify)
      writer_.transaction(kDialect.begin_snapshot, [&] { sql::check_log(writer_, log_format); });
    writer_.close();
  }

  int64_t size_bytes() const override {
    return reader()->integer(
        "SELECT sum(pg_total_relation_size(oid))::bigint FROM pg_class WHERE relkind = 'r' AND relnamespace = (SELECT "
        "oid FROM pg_namespace WHERE nspname = current_schema())");
  }
  // Its files do not shrink, and counting what is free in them would read them all.
  int64_t used_bytes() const override {
    const int64_t log = log_bytes(), peak = parse_integer(cursors()[sql::kPeakCursor]).value_or(0);
    const double share = peak > log ? static_cast<double>(log) / static_cast<double>(peak) : 1;
    return std::llround(static_cast<double>(size_bytes()) * share);
  }

  Leadership* leadership() const override { return lease_.get(); }
  bool may_act() const override { return lease_ && lease_->is_fresh(); }

 private:
  std::unique_ptr<sql::Connection> connect_to_read() const override {
    return std::make_unique<postgres::Connection>(url_, "trainledger reader");
  }

  void write(const std::function<void(sql::Connection&)>& work) override {
    if (!lease_)
      throw Error(Code::kForbidden, fmt::format("the store {} is open for reading only", writer_.store_name()));
    writer_.transaction("BEGIN", [&] {
      // The row stays locked until the commit, so a new term begins either before this append or after it.
      const int64_t current = writer_.integer("SELECT epoch FROM head FOR UPDATE");
      if (current == 0 || current != lease_->writing_epoch()) {
        throw Error(Code::kUnavailable,
                    fmt::format("the append was refused: it is of epoch {}, and the log is at epoch {}",
                                lease_->writing_epoch(), current));
      }
      work(writer_);
    });
  }

  std::string url_;
  postgres::Connection writer_;
  std::unique_ptr<postgres::Lease> lease_;
};

// Reads and writes within the one transaction that it is given.
class FillingStore final : public sql::SqlStore {
 public:
  explicit FillingStore(postgres::Connection& db) : SqlStore(kDialect), db_(db) {}
  int64_t size_bytes() const override { return 0; }
  int64_t used_bytes() const override { return 0; }

 private:
  std::unique_ptr<sql::Connection> connect_to_read() const override { return nullptr; }
  std::shared_ptr<sql::Connection> reader() const override {
    return {&db_, [](sql::Connection*) {}};
  }
  void write(const std::function<void(sql::Connection&)>& work) override { work(db_); }

  postgres::Connection& db_;
};

}  // namespace

std::unique_ptr<Store> open_postgres(const std::string& url, Access access) {
  return std::make_unique<PostgresStore>(url, access);
}

void fill_postgres(const std::string& url, const std::function<void(Store&)>& fill) {
  postgres::Connection db(url, "trainledger import", /*keeps_session=*/true);
  // The session of a command that has just failed ends a moment after it.
  for (int tries = 0; db.integer(postgres::kTryLeaderLock) == 0; ++tries) {
    if (tries == 20)
      throw Error(Code::kConflict,
                  fmt::format("the store {} is in use by another trainledger process", db.store_name()));
    db.run_script("SELECT pg_sleep(0.1)");
  }
  const std::unique_ptr<postgres::Connection, void (*)(postgres::Connection*)> lock(
      &db, [](postgres::Connection* held) { postgres::release_leader_lock(*held); });
  db.transaction("BEGIN", [&] {
    migrate(db);
    FillingStore store(db);
    if (store.head().position != 0)
      throw Error(Code::kConflict,
                  fmt::format("{} has a log already; an empty database or schema is needed", db.store_name()));
    fill(store);
  });
}

}  // namespace trainledger::storage
