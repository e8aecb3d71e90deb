#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace trainledger {

using StringMap = std::map<std::string, std::string>;

std::vector<std::string_view> split(std::string_view input, char separator);
std::string join(const std::vector<std::string>& parts, std::string_view separator);
std::string_view trim(std::string_view input);
std::string lower(std::string_view input);
std::string upper(std::string_view input);
std::string replace_all(std::string_view input, std::string_view what, std::string_view with);

// FNV-1a: the same in every release and on every machine.
uint64_t stable_hash(std::string_view input);

inline bool contains(std::string_view haystack, std::string_view needle) {
  return haystack.find(needle) != std::string_view::npos;
}

inline std::string or_else(std::string_view value, std::string_view fallback) {
  return std::string(value.empty() ? fallback : value);
}

// Empty if there is none.
const std::string& value_in(const StringMap& map, std::string_view key);

// Both take the whole input or nothing. parse_number also reads "nan", "inf" and a leading plus.
std::optional<int64_t> parse_integer(std::string_view input);
std::optional<double> parse_number(std::string_view input);

std::string_view last_lines(std::string_view input, size_t count);

// "; did you mean X?" for the candidate that `word` is a likely misspelling of, else the allowed values if they are
// few.
std::string suggest(std::string_view word, const std::vector<std::string>& candidates);

}  // namespace trainledger
