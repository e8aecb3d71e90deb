#pragma once

#include "services/model/event.h"

namespace trainledger::storage::sql {

// The log is read in order by blocks of this many positions.
inline constexpr Position kBlockPositions = 256;

// The text of a frame: events of one stream, in order. Each is a line of numbers and its type, then its actor and body.
class FrameWriter {
 public:
  void add(const LogRecord& event);

  const std::string& text() const { return text_; }
  Position last_position() const { return position_; }

 private:
  std::string text_;
  Position position_ = 0;
  Millis time_ = 0;
};

// Adds the frame's events with positions in (after, until]. False if the text is not a frame's.
bool read_frame(std::string_view text, std::string_view stream, Position after, Position until,
                std::vector<LogRecord>& events);

}  // namespace trainledger::storage::sql
