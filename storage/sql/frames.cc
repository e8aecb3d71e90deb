#include "storage/sql/frames.h"

#include <fmt/format.h>
#include <charconv>

namespace trainledger::storage::sql {
namespace {

// With the space after it.
template <class T>
bool take_number(std::string_view& text, T& number) {
  const char* end = std::to_address(text.end());
  const auto [next, error] = std::from_chars(std::to_address(text.begin()), end, number);
  if (error != std::errc() || next == end) return false;
  text = {next + 1, end};
  return true;
}

}  // namespace

// Positions and times are counted from the event before, which compresses better.
void FrameWriter::add(const LogRecord& event) {
  fmt::format_to(std::back_inserter(text_), "{} {} {} {} {} {}\n", event.position - position_, event.time - time_,
                 event.actor.size(), event.body.size(), event.version, event.type);
  text_.append(event.actor).append(event.body).append("\n");
  position_ = event.position;
  time_ = event.time;
}

bool read_frame(std::string_view text, std::string_view stream, Position after, Position until,
                std::vector<LogRecord>& events) {
  Position position = 0;
  Millis time = 0;
  while (!text.empty() && position < until) {
    int64_t advance = 0, pause = 0, version = 0;
    size_t actor_bytes = 0, body_bytes = 0;
    if (!take_number(text, advance) || !take_number(text, pause) || !take_number(text, actor_bytes) ||
        !take_number(text, body_bytes) || !take_number(text, version))
      return false;
    const std::string_view type = text.substr(0, text.find('\n'));
    text.remove_prefix(std::min(type.size() + 1, text.size()));
    if (actor_bytes >= text.size() || body_bytes >= text.size() - actor_bytes) return false;
    position += advance;
    time += pause;
    if (position > after && position <= until) {
      events.push_back({position, time, std::string(stream), std::string(type), version,
                        std::string(text.substr(0, actor_bytes)), std::string(text.substr(actor_bytes, body_bytes))});
    }
    text.remove_prefix(actor_bytes + body_bytes + 1);
  }
  return true;
}

}  // namespace trainledger::storage::sql
