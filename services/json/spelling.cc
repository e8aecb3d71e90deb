#include "services/json/elements.h"

namespace trainledger {
namespace {

void spell_object(std::string& out, simdjson::dom::object object, bool (*is_skipped)(std::string_view)) {
  const auto add = [&](std::string_view key, simdjson::dom::element member) {
    if (is_skipped != nullptr && is_skipped(key)) return;
    if (out.back() != '{') out += ',';
    spell_text(out, key);
    out += ':';
    spell(out, member);
  };
  std::optional<std::string_view> last;
  bool in_order = true;
  for (const auto [key, member] : object) in_order = in_order && std::exchange(last, key) < key;
  out += '{';
  if (in_order) {
    for (const auto [key, member] : object) add(key, member);
  } else {
    std::map<std::string_view, simdjson::dom::element> sorted;
    for (const auto [key, member] : object) sorted[key] = member;
    for (const auto& [key, member] : sorted) add(key, member);
  }
  out += '}';
}

}  // namespace

void spell_text(std::string& out, std::string_view value) {
  const auto is_plain = [](char c) { return c >= ' ' && c <= '~' && c != '"' && c != '\\'; };
  if (!std::ranges::all_of(value, is_plain)) return void(out += dump(value));
  out += '"';
  out += value;
  out += '"';
}

void spell(std::string& out, simdjson::dom::element value, bool (*is_skipped)(std::string_view)) {
  using simdjson::dom::element_type;
  switch (value.type()) {
    case element_type::OBJECT:
      return spell_object(out, value, is_skipped);
    case element_type::ARRAY:
      out += '[';
      for (const auto item : simdjson::dom::array(value)) {
        if (out.back() != '[') out += ',';
        spell(out, item);
      }
      return out.push_back(']');
    case element_type::STRING:
      return spell_text(out, std::string_view(value));
    case element_type::INT64:
      return void(out += std::to_string(int64_t(value)));
    case element_type::BOOL:
      return void(out += bool(value) ? "true" : "false");
    default:
      out += dump(tree_of(value));
  }
}

}  // namespace trainledger
