#include "services/json/path.h"

#include <fmt/core.h>
#include <re2/re2.h>

#include "services/json/utf8.h"
#include "services/model/error.h"
#include "services/model/strings.h"

namespace trainledger {
namespace {

constexpr size_t kMaxPathBytes = 1024;

struct Step {
  std::string text;
  bool piped = false;  // It applies to a list of matches as a whole, and not to each of them.
};

[[noreturn]] void refuse(std::string_view part) {
  throw Error(Code::kBadRequest,
              fmt::format("\"{}\" is not among the supported forms of a GJSON path", shorten(part, 64)));
}

std::vector<Step> steps_of(std::string_view path) {
  std::vector<Step> steps(1);
  int depth = 0;
  bool quoted = false, escaped = false;
  for (const char c : path) {
    if (!std::exchange(escaped, false)) {
      escaped = c == '\\';
      quoted = quoted != (c == '"');
      if (!quoted) depth += c == '(' || c == '[' ? 1 : c == ')' || c == ']' ? -1 : 0;
      if (!quoted && depth == 0 && (c == '.' || c == '|')) {
        steps.push_back({.piped = c == '|'});
        continue;
      }
    }
    steps.back().text += c;
  }
  if (depth != 0 || quoted || path.size() > kMaxPathBytes) refuse(path);
  return steps;
}

Json follow(const Json& start, std::string_view path);

bool satisfies(const Json& item, const std::string& query) {
  static const RE2 kQuery(R"(\s*((?:[\w./@-]|\\.)*)\s*(?:(==|=|!=|<=|>=|<|>)\s*("(?:[^"\\]|\\.)*"|[\w.+-]+))?\s*)");
  std::string path, operation, literal;
  if (!RE2::FullMatch(query, kQuery, &path, &operation, &literal)) refuse(query);
  const Json found = path.empty() ? item : follow(item, path);
  if (found.is_null() || operation.empty()) return !found.is_null();
  // As in GJSON, the value that is found decides how the literal is read.
  const std::string word =
      text_or(Json::parse(literal, nullptr, /*allow_exceptions=*/false), literal == R"("")" ? "" : literal);
  const Json wanted = found.is_number()    ? Json(parse_number(word).value_or(0))
                      : found.is_boolean() ? Json(word == "true")
                                           : Json(word);
  if (operation == "!=") return found != wanted;
  return (operation.ends_with('=') && found == wanted) || (operation.starts_with('<') && found < wanted) ||
         (operation.starts_with('>') && found > wanted);
}

Json follow_step(const Json& value, const std::string& step) {
  static const RE2 kFilter(R"((?s)#\((.*)\)(#?))");
  static const RE2 kKey(R"(([\w/-]|\\.)+)");
  if (step == "@this") return value;
  if (step == "[@this]") return Json::array({value});
  if (step == "#") return value.is_array() ? value : Json();
  if (std::string query, all; RE2::FullMatch(step, kFilter, &query, &all)) {
    satisfies(Json(), query);  // A query that is not understood is refused with no item to try it on, too.
    Json matches = Json::array();
    for (size_t i = 0; value.is_array() && i < value.size(); ++i) {
      if (satisfies(value[i], query)) matches.push_back(value[i]);
    }
    return !all.empty() ? matches : matches.empty() ? Json() : matches.front();
  }
  if (!RE2::FullMatch(step, kKey)) refuse(step);
  const int64_t index = parse_integer(step).value_or(-1);
  if (value.is_array()) return index >= 0 && index < std::ssize(value) ? value[index] : Json();
  return field(value, replace_all(step, "\\", ""));
}

Json follow(const Json& start, std::string_view path) {
  Json value = start;
  bool each = false;
  for (const Step& step : steps_of(path)) {
    each = each && !step.piped;
    if (!each) {
      value = follow_step(value, step.text);
      each = step.text.ends_with('#');
      continue;
    }
    follow_step(Json(), step.text);
    Json results = Json::array();
    for (const Json& item : value) {
      if (Json result = follow_step(item, step.text); !result.is_null()) results.push_back(std::move(result));
    }
    value = std::move(results);
  }
  return value;
}

}  // namespace

bool path_matches(const Json& value, std::string_view path) {
  const Json found = follow(value, path);
  return found.is_object() || (found.is_array() && !found.empty());
}

}  // namespace trainledger
