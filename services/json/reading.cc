#include "services/json/reading.h"

#include <fmt/core.h>

#include "services/json/elements.h"
#include "services/model/error.h"

namespace trainledger {
namespace {

using simdjson::dom::element_type;

// A parser keeps buffers of many times its largest input, and each thread has one.
constexpr size_t kMostBytesForKeptParser = size_t{16} << 10U;

enum class ManagedFields { kKeep, kDrop };

Json tree_of(simdjson::dom::element value, ManagedFields managed, bool in_metadata = false) {
  switch (value.type()) {
    case element_type::OBJECT: {
      Json tree(Json::value_t::object);
      auto& members = tree.get_ref<Json::object_t&>();
      for (const auto [key, member] : simdjson::dom::object(value)) {
        if (in_metadata && managed == ManagedFields::kDrop && key == "managedFields") continue;
        // The keys mostly come in order.
        members.insert_or_assign(members.end(), std::string(key), tree_of(member, managed, key == "metadata"));
      }
      return tree;
    }
    case element_type::ARRAY: {
      const simdjson::dom::array given(value);
      Json tree(Json::value_t::array);
      auto& items = tree.get_ref<Json::array_t&>();
      items.reserve(given.size());
      for (const auto item : given) items.push_back(tree_of(item, managed));
      return tree;
    }
    case element_type::STRING:
      return std::string(std::string_view(value));
    case element_type::INT64:
      return int64_t(value) < 0 ? Json(int64_t(value)) : Json(uint64_t(value));
    case element_type::UINT64:
      return uint64_t(value);
    case element_type::DOUBLE:
      return double(value);
    case element_type::BOOL:
      return bool(value);
    default:
      return nullptr;
  }
}

std::optional<Json> read_quickly(std::string_view input, ManagedFields managed) {
  std::optional<Json> tree;
  visit_root(input, [&](simdjson::dom::element root) { tree.emplace(tree_of(root, managed)); });
  return tree;
}

// Copying or printing a very deep value overflows the stack.
void check_depth(std::string_view input, std::string_view what) {
  int depth = 0;
  bool quoted = false;
  for (size_t i = 0; i < input.size(); ++i) {
    const char c = input[i];
    if (quoted && c == '\\') {
      ++i;
    } else if (c == '"') {
      quoted = !quoted;
    } else if (!quoted && (c == ']' || c == '}')) {
      --depth;
    } else if (!quoted && (c == '[' || c == '{') && ++depth > kDepthLimit) {
      throw Error(Code::kBadRequest, fmt::format("{} is nested more than {} levels deep", what, kDepthLimit));
    }
  }
}

Json read(std::string_view input, std::string_view what, ManagedFields managed) {
  if (auto tree = read_quickly(input, managed)) return std::move(*tree);
  // simdjson does not say where a fault is.
  check_depth(input, what);
  try {
    return Json::parse(input);
  } catch (const Json::parse_error& error) {
    throw Error(Code::kBadRequest, fmt::format("{} is not valid JSON in UTF-8 (at byte {})", what, error.byte));
  } catch (const Json::out_of_range&) {
    throw Error(Code::kBadRequest, fmt::format("{} holds a number that is out of range", what));
  }
}

}  // namespace

bool visit_root(std::string_view input, const std::function<void(simdjson::dom::element)>& visit) {
  thread_local simdjson::dom::parser kept;
  simdjson::dom::parser own;
  simdjson::dom::parser& parser = input.size() <= kMostBytesForKeptParser ? kept : own;
  if (parser.capacity() <= input.size() && parser.allocate(input.size() + 1, kDepthLimit) != simdjson::SUCCESS)
    return false;
  simdjson::dom::element root;
  if (input.empty() || parser.parse(input.data(), input.size()).get(root) != simdjson::SUCCESS) return false;
  visit(root);
  return true;
}

Json tree_of(simdjson::dom::element value) { return tree_of(value, ManagedFields::kKeep); }

Json parse_json(std::string_view input, std::string_view what) { return read(input, what, ManagedFields::kKeep); }

Json parse_api_json(std::string_view input, std::string_view what) { return read(input, what, ManagedFields::kDrop); }

bool is_json(std::string_view input) {
  return visit_root(input, [](simdjson::dom::element) {});
}

std::optional<Json> try_parse_json(std::string_view input) { return read_quickly(input, ManagedFields::kKeep); }

}  // namespace trainledger
