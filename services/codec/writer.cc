#include "services/codec/writer.h"

namespace trainledger::codec {

void write_text(std::string& out, std::string_view value) {
  const auto is_plain = [](char c) { return c >= ' ' && c <= '~' && c != '"' && c != '\\'; };
  if (!std::ranges::all_of(value, is_plain)) return write_tree(out, value);
  out += '"';
  out += value;
  out += '"';
}

void write_tree(std::string& out, const Json& value) { out += dump(value); }

}  // namespace trainledger::codec
