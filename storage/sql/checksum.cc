#include "storage/sql/checksum.h"

#include <zlib.h>

namespace trainledger::storage::sql {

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

}  // namespace trainledger::storage::sql
