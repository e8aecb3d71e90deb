#include "services/model/strings.h"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <numeric>
#include <utility>

namespace trainledger {
namespace {

template <class T>
std::optional<T> parse_whole(std::string_view input) {
  T value{};
  const char* end = std::to_address(input.end());
  const auto result = std::from_chars(std::to_address(input.begin()), end, value);
  if (result.ec != std::errc() || result.ptr != end) return std::nullopt;
  return value;
}

size_t edit_distance(std::string_view a, std::string_view b) {
  std::vector<size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char letter : a) {
    size_t diagonal = row[0]++;
    for (size_t j = 1; j <= b.size(); ++j) {
      const size_t best = std::min({row[j] + 1, row[j - 1] + 1, diagonal + (letter == b[j - 1] ? 0 : 1)});
      diagonal = std::exchange(row[j], best);
    }
  }
  return row.back();
}

}  // namespace

std::vector<std::string_view> split(std::string_view input, char separator) {
  std::vector<std::string_view> parts;
  while (!input.empty()) {
    const size_t end = std::min(input.find(separator), input.size());
    parts.push_back(input.substr(0, end));
    input.remove_prefix(std::min(end + 1, input.size()));
  }
  return parts;
}

std::string join(const std::vector<std::string>& parts, std::string_view separator) {
  return fmt::format("{}", fmt::join(parts, separator));
}

std::string_view trim(std::string_view input) {
  constexpr std::string_view kSpace = " \t\r\n";
  input.remove_prefix(std::min(input.find_first_not_of(kSpace), input.size()));
  return input.substr(0, input.find_last_not_of(kSpace) + 1);
}

std::string upper(std::string_view input) {
  std::string output(input);
  for (char& c : output) c = c >= 'a' && c <= 'z' ? static_cast<char>(c - 'a' + 'A') : c;
  return output;
}

std::string replace_all(std::string_view input, std::string_view what, std::string_view with) {
  std::string output;
  for (size_t at = input.find(what); at != std::string_view::npos; at = input.find(what)) {
    output.append(input.substr(0, at)).append(with);
    input.remove_prefix(at + what.size());
  }
  return output.append(input);
}

uint64_t stable_hash(std::string_view input) {
  uint64_t hash = 0xCBF29CE484222325;
  for (const unsigned char c : input) hash = (hash ^ c) * 0x100000001B3;
  return hash;
}

std::string lower(std::string_view input) {
  std::string result(input);
  for (char& c : result) c = c >= 'A' && c <= 'Z' ? static_cast<char>(c - 'A' + 'a') : c;
  return result;
}

std::optional<int64_t> parse_integer(std::string_view input) { return parse_whole<int64_t>(input); }

std::optional<double> parse_number(std::string_view input) {
  return parse_whole<double>(input.starts_with('+') ? input.substr(1) : input);
}

const std::string& value_in(const StringMap& map, std::string_view key) {
  static const std::string kNone;
  // The maps are small, and `find` would copy the key.
  const auto found = std::ranges::find(map, key, &StringMap::value_type::first);
  return found == map.end() ? kNone : found->second;
}

std::string_view last_lines(std::string_view input, size_t count) {
  if (count == 0) return {};
  for (size_t i = input.empty() ? 0 : input.size() - 1; i > 0; --i) {
    if (input[i - 1] == '\n' && --count == 0) return input.substr(i);
  }
  return input;
}

std::string suggest(std::string_view word, const std::vector<std::string>& candidates) {
  const std::string typed = lower(word.substr(0, 100));
  const std::string* closest = nullptr;
  size_t least = std::max<size_t>(2, typed.size() / 3) + 1;
  for (const auto& candidate : candidates) {
    const size_t distance = edit_distance(typed, lower(candidate));
    if (distance < least) {
      least = distance;
      closest = &candidate;
    }
  }
  if (closest != nullptr) return fmt::format("; did you mean \"{}\"?", *closest);
  return candidates.empty() || candidates.size() > 16 ? "" : "; allowed: " + join(candidates, ", ");
}

}  // namespace trainledger
