#include "storage/sql/log_rows.h"

#include <fmt/core.h>
#include <zlib.h>

#include "services/codec/events.h"
#include "storage/holes.h"

namespace trainledger::storage::sql {
namespace {

void check_checksum(const Connection& connection, const Row& row) {
  const int64_t sum =
      checksum({row.integer(0), row.integer(1), row.view(2), row.view(3), row.integer(4), row.view(5), row.view(6)});
  if (sum != row.integer(7))
    connection.damaged(fmt::format("the event at position {} does not match its checksum", row.integer(0)));
}

}  // namespace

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

LogRecord read_event_row(const Connection& connection, const Row& row) {
  check_checksum(connection, row);
  codec::stream_kind_of(row.view(3), row.integer(4));
  return {row.integer(0), row.integer(1), row.text(2), row.text(3), row.integer(4), row.text(5), row.text(6)};
}

void check_log(Connection& connection) {
  Holes holes;
  Position last = 0;
  connection.query(fmt::format("SELECT {} FROM events ORDER BY position", kEventColumns), {}, [&](const Row& row) {
    check_checksum(connection, row);
    holes.pass(last = row.integer(0));
    if (codec::stream_kind_of(row.view(3), row.integer(4)) == codec::StreamKind::kStore &&
        row.view(3) == LogPruned::kType)
      holes.explain(*body_as<LogPruned>(codec::decode_event(read_event_row(connection, row)).body));
    return true;
  });
  if (const auto loss = holes.first_loss())
    connection.damaged(fmt::format("the event at position {} is missing", loss->position));
  const Position head = connection.integer("SELECT position FROM head");
  if (head != last) connection.damaged(fmt::format("the log should end at position {}, but ends at {}", head, last));
}

}  // namespace trainledger::storage::sql
