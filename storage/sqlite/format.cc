#include "storage/sqlite/format.h"

#include <fmt/core.h>

#include "services/model/embedded.h"
#include "services/model/error.h"
#include "storage/sql/log.h"
#include "storage/sql/tables.h"

namespace trainledger::storage::sqlite {
namespace {

constexpr int64_t kApplicationId = 0x544C4447;  // "TLDG"

}  // namespace

int64_t check_format(Connection& connection, const std::string& path) {
  if (connection.integer("SELECT count(*) FROM sqlite_master") == 0) return 0;
  if (connection.integer("PRAGMA application_id") != kApplicationId) {
    throw Error(Code::kBadRequest, fmt::format("{} is a SQLite database, but not a trainledger store", path));
  }
  const int64_t version = connection.integer("PRAGMA user_version");
  const auto known = static_cast<int64_t>(embedded::sqlite_migrations().size());
  if (version > known) {
    throw Error(Code::kConflict,
                fmt::format("the store {} was written by a newer release (format {}; this one knows up to {}); "
                            "upgrade trainledger",
                            path, version, known));
  }
  if (version < 1) connection.damaged("it has no format version");
  return version;
}

sql::LogFormat log_format_of(Connection& connection) {
  constexpr int64_t kFirstWithFrames = 4;
  return connection.integer("PRAGMA user_version") < kFirstWithFrames ? sql::LogFormat::kRows : sql::LogFormat::kFrames;
}

void migrate(Connection& connection) {
  const auto migrations = embedded::sqlite_migrations();
  for (auto version = static_cast<size_t>(connection.integer("PRAGMA user_version")); version < migrations.size();
       ++version) {
    connection.transaction("BEGIN IMMEDIATE", [&] {
      connection.run_script(std::string(migrations[version].content));
      connection.run_script(
          fmt::format("PRAGMA application_id = {}; PRAGMA user_version = {}", kApplicationId, version + 1));
      if (version + 1 == migrations.size()) sql::check_tables(connection, kColumnListing);
    });
  }
}

void check_integrity(Connection& connection) {
  connection.transaction("BEGIN", [&] {
    // The log first: it can name the event.
    sql::check_log(connection, log_format_of(connection));
    connection.query("PRAGMA integrity_check(1)", {}, [&](const Row& row) {
      if (row.view(0) != "ok") connection.damaged(row.text(0));
      return true;
    });
  });
}

}  // namespace trainledger::storage::sqlite
