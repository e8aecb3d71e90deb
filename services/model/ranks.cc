#include "services/model/ranks.h"

#include "services/model/strings.h"

namespace trainledger {

std::optional<int64_t> take_rank_mark(std::string_view& line) {
  constexpr std::string_view kOpening = "[rank";
  const size_t end = line.starts_with(kOpening) ? line.substr(0, 32).find("]:") : std::string_view::npos;
  if (end == std::string_view::npos) return std::nullopt;
  const auto rank = parse_integer(line.substr(kOpening.size(), end - kOpening.size()));
  if (!rank || *rank < 0 || *rank > INT32_MAX) return std::nullopt;
  line.remove_prefix(end + (line.substr(end).starts_with("]: ") ? 3 : 2));
  return rank;
}

std::optional<int64_t> take_any_rank_mark(std::string_view& line) {
  if (!line.starts_with('[')) return std::nullopt;
  constexpr size_t kLongestMark = 32;
  const std::string_view head = line.substr(0, kLongestMark);
  const size_t end = head.find(':');
  std::optional<int64_t> rank;
  if (end != std::string_view::npos && head.starts_with("[default") && head[end - 1] == ']') {
    rank = parse_integer(head.substr(8, end - 9));
  } else if (const size_t comma = head.find(','), close = head.find("]<std");
             comma < close && close < end && end < kLongestMark) {
    rank = parse_integer(head.substr(comma + 1, close - comma - 1));
  }
  if (!rank || *rank < 0 || *rank > INT32_MAX) return take_rank_mark(line);
  line.remove_prefix(end + 1);
  const auto global = take_rank_mark(line);
  return global ? global : rank;
}

std::string_view take_line(std::string_view& output) {
  const size_t end = std::min(output.find_first_of("\r\n"), output.size());
  const std::string_view line = output.substr(0, end + (output.substr(end).starts_with("\r\n") ? 2 : 1));
  output.remove_prefix(line.size());
  return line;
}

std::string lines_of_rank(std::string_view output, int64_t rank, bool unmarked) {
  std::string kept;
  while (!output.empty()) {
    const std::string_view line = take_line(output);
    std::string_view rest = line;
    if (const auto mark = take_rank_mark(rest); mark ? mark == rank : unmarked) kept += line;
  }
  return kept;
}

}  // namespace trainledger
