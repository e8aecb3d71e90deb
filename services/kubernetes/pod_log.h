#pragma once

#include "services/engine/platform.h"
#include "services/kubernetes/client.h"

namespace trainledger::kubernetes {

struct LogQuery {
  std::string ns;
  std::string pod;
  std::string container;
  std::string cursor;          // From the last page; empty to begin.
  std::optional<size_t> tail;  // Only to begin.
  bool previous = false;       // Of the run before the container's last restart.
  bool finished = false;       // Else a last partial line is held back.
  std::string token;           // The caller's; empty for our own.
};

struct LogPage {
  TimedLines lines;
  std::string cursor;
  bool more = false;

  std::string text() const;
};

// Cuts the API server's answer into lines, and leaves out those up to the cursor.
// The API can only start at a whole second, so a cursor is the last line's time and how many lines had that time.
// If that line was unfinished, as a progress bar is, it also says how many of its bytes were taken.
class LogCutter {
 public:
  explicit LogCutter(const LogQuery& query);

  HttpRequest request(bool follow) const;
  void receive(std::string_view bytes);
  bool has_full_page() const;
  // What has come since the last page. With `finished`, an unfinished last line too.
  LogPage take_page(bool finished = false);

 private:
  void begin_line(std::string_view stamp);
  void give(size_t bytes);

  LogQuery query_;
  LogPage page_;
  size_t page_bytes_ = 0;
  std::string unread_;  // Of the present line's time, or of its text.
  std::string stamp_;
  Millis time_ = 0;
  int64_t count_ = 0;
  int64_t given_ = 0;  // Of the present line.
  enum class State { kStamp, kText, kSkipped } state_ = State::kStamp;
  // What is left to pass over.
  int64_t first_second_ = 0;
  int64_t lines_to_skip_ = 0;
  int64_t bytes_to_skip_ = 0;
};

Millis time_of_cursor(std::string_view cursor);

// The lines after the cursor, through the API server. Nothing if the pod or its output is not there.
std::optional<LogPage> read_pod_log(Client& client, const LogQuery& query, const std::stop_token& stop = {});

}  // namespace trainledger::kubernetes
