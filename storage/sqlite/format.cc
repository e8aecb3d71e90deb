#include "storage/sqlite/format.h"

#include <fmt/core.h>
#include <zlib.h>

#include "services/model/embedded.h"
#include "services/model/error.h"

namespace trainledger::storage::sqlite {
namespace {

constexpr int64_t kApplicationId = 0x544C4447;  // "TLDG"

void check_checksum(const Connection& connection, const Row& row) {
  const int64_t sum =
      checksum({row.integer(0), row.integer(1), row.view(2), row.view(3), row.integer(4), row.view(5), row.view(6)});
  if (sum != row.integer(7))
    connection.damaged(fmt::format("the event at position {} does not match its checksum", row.integer(0)));
}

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

void migrate(Connection& connection) {
  const auto migrations = embedded::sqlite_migrations();
  for (auto version = static_cast<size_t>(connection.integer("PRAGMA user_version")); version < migrations.size();
       ++version) {
    connection.transaction("BEGIN IMMEDIATE", [&] {
      connection.run_script(std::string(migrations[version].content));
      connection.run_script(
          fmt::format("PRAGMA application_id = {}; PRAGMA user_version = {}", kApplicationId, version + 1));
    });
  }
}

void check_integrity(Connection& connection) {
  connection.transaction("BEGIN", [&] {
    connection.query("PRAGMA integrity_check(1)", {}, [&](const Row& row) {
      if (row.view(0) != "ok") connection.damaged(row.text(0));
      return true;
    });
    Position last = 0;
    connection.query(fmt::format("SELECT {} FROM events ORDER BY position", kEventColumns), {}, [&](const Row& row) {
      if (row.integer(0) != ++last) connection.damaged(fmt::format("the event at position {} is missing", last));
      check_checksum(connection, row);
      parse_event_type(row.view(3), row.integer(4));
      return true;
    });
    const Position head = connection.integer("SELECT position FROM head");
    if (head != last) connection.damaged(fmt::format("the log should end at position {}, but ends at {}", head, last));
  });
}

// Each column as text, followed by a line feed.
int64_t checksum(std::initializer_list<Value> columns) {
  uLong sum = 0;
  const auto add = [&](std::string_view bytes) {
    if (!bytes.empty()) sum = crc32_z(sum, reinterpret_cast<const Bytef*>(bytes.data()), bytes.size());
  };
  for (const Value& column : columns) {
    if (const auto* text = std::get_if<std::string_view>(&column)) {
      add(*text);
    } else {
      add(std::to_string(std::get<int64_t>(column)));
    }
    add("\n");
  }
  return static_cast<int64_t>(sum);
}

Event read_event_row(const Connection& connection, const Row& row) {
  check_checksum(connection, row);
  return {.position = row.integer(0),
          .time = row.integer(1),
          .stream = row.text(2),
          .type = parse_event_type(row.view(3), row.integer(4)),
          .version = static_cast<int>(row.integer(4)),
          .actor = row.text(5),
          .body = parse_json(row.view(6), "a stored event")};
}

}  // namespace trainledger::storage::sqlite
