#include "services/kubernetes/kept_output.h"

#include <fmt/core.h>
#include "services/json/utf8.h"
#include "services/kubernetes/pod_log.h"
#include "services/model/mask.h"

namespace trainledger::kubernetes {
namespace {

int64_t tail_offset(const storage::Store& store, storage::OutputQuery query, size_t lines) {
  query.backwards = true;
  query.offset = INT64_MAX;
  while (const auto row = store.output(query)) {
    const auto count = static_cast<size_t>(std::ranges::count(row->lines, '\n'));
    if (count >= lines) return row->end() - std::ssize(last_lines(row->lines, lines));
    lines -= count;
    query.offset = row->start;
  }
  return 0;
}

}  // namespace

std::string stored_form(const TimedLines& lines) {
  std::string text, stored;
  for (const auto& [time, line] : lines) {
    text += line;
    if (!line.ends_with('\n')) text += '\n';
  }
  std::erase(text, '\0');
  text = mask_text(to_utf8(text));
  std::string_view rest = text;
  for (const auto& [time, line] : lines) {
    const std::string_view masked = rest.substr(0, rest.find('\n') + 1);
    rest.remove_prefix(masked.size());
    stored.append(std::to_string(time)).append(" ").append(masked);
  }
  return stored;
}

TimedLines lines_in(std::string_view stored) {
  TimedLines lines;
  for (const std::string_view line : split(stored, '\n')) {
    const size_t space = line.find(' ');
    lines.emplace_back(parse_integer(line.substr(0, space)).value_or(0), std::string(line.substr(space + 1)) + "\n");
  }
  return lines;
}

std::optional<engine::OutputChunk> read_kept_output(const storage::Store& store, const engine::OutputRequest& request) {
  storage::OutputQuery query{request.job.uid, request.record.pod.uid, request.container};
  const bool goes_on = is_of_kept_output(request.cursor);
  // A follower whose pod has gone meanwhile has had the lines up to this time.
  const Millis seen_until = goes_on ? 0 : time_of_cursor(request.cursor);
  if (goes_on) {
    query.offset = parse_integer(std::string_view(request.cursor).substr(1)).value_or(0);
  } else if (request.tail && seen_until == 0) {
    query.offset = tail_offset(store, query, *request.tail);
  }
  engine::OutputChunk chunk;
  while (chunk.lines.empty()) {
    const auto row = store.output(query);
    if (!row) break;
    const std::string_view unread =
        std::string_view(row->lines).substr(std::max<int64_t>(query.offset - row->start, 0));
    chunk.lines = lines_in(unread);
    if (row->start > query.offset) {
      chunk.lines.emplace(chunk.lines.begin(), chunk.lines.empty() ? 0 : chunk.lines.front().first,
                          fmt::format("[trainledger: about {} KiB of output were cut here to keep within a budget]\n",
                                      (row->start - query.offset + 1023) >> 10U));
    }
    if (seen_until != 0) std::erase_if(chunk.lines, [&](const auto& line) { return line.first <= seen_until; });
    query.offset = row->end();
    chunk.more = !chunk.lines.empty();
  }
  chunk.cursor = fmt::format("@{}", query.offset);
  const bool is_known =
      !chunk.lines.empty() || goes_on || store.output({query.stream, query.pod, query.container, INT64_MAX, true});
  return is_known ? std::optional(std::move(chunk)) : std::nullopt;
}

}  // namespace trainledger::kubernetes
