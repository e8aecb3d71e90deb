#include "services/maintenance/records.h"

#include <fmt/core.h>
#include "services/model/error.h"
#include "services/model/strings.h"

namespace trainledger::maintenance {

void for_each_record(std::istream& input, const std::string& name,
                     const std::function<void(simdjson::dom::element)>& visit) {
  constexpr size_t kBlockBytes = size_t{256} << 10U;
  std::string record, block(kBlockBytes, '\0');
  int64_t line = 1, first_line = 1, depth = 0;
  bool quoted = false, escaped = false;
  simdjson::dom::parser parser;
  // simdjson refuses the very depth that it is given.
  if (parser.allocate(kBlockBytes, kDepthLimit + 1) != simdjson::SUCCESS) throw std::bad_alloc();
  const auto take = [&](char c) {
    if (depth == 0) {
      if (contains(" \t\r\n\xEF\xBB\xBF", {&c, 1})) return;
      first_line = line;
      if (c != '{') throw Error(Code::kBadRequest, "expected a JSON object in UTF-8");
    }
    record.push_back(c);
    if (record.size() > kMaxRecordBytes)
      throw Error(Code::kTooLarge, fmt::format("a record is larger than {} MiB", kMaxRecordBytes >> 20U));
    if (std::exchange(escaped, false)) return;
    escaped = quoted && c == '\\';
    quoted = quoted != (c == '"');
    if (!quoted) depth += c == '{' ? 1 : c == '}' ? -1 : 0;
    // The slower reader says where a fault is.
    if (depth == 0) visit(parser.parse(dump(parse_json(std::exchange(record, {}), "the record"))));
  };
  try {
    while (const auto count = input.rdbuf()->sgetn(block.data(), std::ssize(block))) {
      for (std::string_view rest(block.data(), count); !rest.empty();) {
        const std::string_view piece = rest.substr(0, std::min(rest.find('\n'), rest.size() - 1) + 1);
        rest.remove_prefix(piece.size());
        // A line that is a whole record need not be searched for its end.
        if (simdjson::dom::element whole; depth == 0 && piece.starts_with('{') &&
                                          parser.parse(piece.data(), piece.size()).get(whole) == simdjson::SUCCESS) {
          first_line = line;
          visit(whole);
        } else {
          std::ranges::for_each(piece, take);
        }
        line += piece.ends_with('\n') ? 1 : 0;
      }
    }
    if (depth != 0) throw Error(Code::kBadRequest, "the file ends in the middle of a record");
  } catch (const Error& error) {
    throw Error(error.code(), fmt::format("{}:{}: {}", name, first_line, error.what()));
  }
}

void require_order(const storage::Head& head, const Event& event, bool gapless) {
  constexpr Position kLastPosition = Position{1} << 53U;
  if (event.position > kLastPosition ||
      (gapless ? event.position != head.position + 1 : event.position <= head.position)) {
    throw Error(Code::kBadRequest,
                fmt::format("position {} does not follow position {}", event.position, head.position));
  }
  if (event.time < head.time)
    throw Error(Code::kBadRequest, fmt::format("the time goes back at position {}", event.position));
}

}  // namespace trainledger::maintenance
