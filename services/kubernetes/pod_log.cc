#include "services/kubernetes/pod_log.h"

#include <fmt/core.h>

#include "services/model/strings.h"
#include "services/output/long_lines.h"

namespace trainledger::kubernetes {
namespace {

constexpr size_t kPageBytes = size_t{256} << 10U;

constexpr size_t kLongestStamp = 40;

}  // namespace

Millis time_of_cursor(std::string_view cursor) { return parse_time(cursor.substr(0, cursor.find(' '))).value_or(0); }

LogCutter::LogCutter(const LogQuery& query) : query_(query), page_{.cursor = query.cursor} {
  const auto parts = split(query.cursor, ' ');
  if (parts.size() < 2) return;
  stamp_ = parts[0];
  first_second_ = time_of_cursor(query.cursor) / kSecond;
  lines_to_skip_ = count_ = parse_integer(parts[1]).value_or(0);
  if (parts.size() > 2) bytes_to_skip_ = parse_integer(parts[2]).value_or(0);
}

HttpRequest LogCutter::request(bool follow) const {
  StringMap parameters = {{"container", query_.container},
                          {"timestamps", "true"},
                          {"previous", query_.previous ? "true" : ""},
                          {"follow", follow ? "true" : ""}};
  if (first_second_ != 0) {
    parameters["sinceTime"] = format_time(first_second_ * kSecond);
  } else if (query_.tail) {
    parameters["tailLines"] = std::to_string(*query_.tail);
  }
  return {.target = path_of("v1", names::kPod, query_.ns, query_.pod) + "/log" + system::query_string(parameters),
          .token = query_.token};
}

void LogCutter::begin_line(std::string_view stamp) {
  const auto time = parse_time(stamp);
  state_ = State::kSkipped;
  if (!time) return;  // The kubelet's own remark, such as that the file is gone.
  // The cursor's line is missing if the file was rotated or the container restarted, and then even the first line
  // is later than it. Lines of standard output and of standard error may be a moment out of order.
  constexpr Millis kDisorder = 2;
  const bool is_first = std::exchange(time_, *time) == 0;
  const bool is_new_file = is_first && *time > time_of_cursor(stamp_) + kDisorder;
  if (lines_to_skip_ > 0 && !is_new_file && *time / kSecond <= first_second_) {
    lines_to_skip_ -= stamp == stamp_ ? 1 : 0;
    if (lines_to_skip_ > 0 || bytes_to_skip_ == 0) return;
  } else {
    lines_to_skip_ = bytes_to_skip_ = 0;
    count_ = stamp == stamp_ ? count_ + 1 : 1;
    stamp_ = stamp;
  }
  state_ = State::kText;
  given_ = bytes_to_skip_;
}

void LogCutter::give(size_t bytes) {
  if (bytes == 0) return;
  const std::string& line = page_.lines.emplace_back(time_, unread_.substr(0, bytes)).second;
  unread_.erase(0, bytes);
  page_bytes_ += bytes + stamp_.size();
  given_ += static_cast<int64_t>(bytes);
  page_.cursor =
      line.ends_with('\n') ? fmt::format("{} {}", stamp_, count_) : fmt::format("{} {} {}", stamp_, count_, given_);
}

void LogCutter::receive(std::string_view bytes) {
  while (!bytes.empty()) {
    const size_t end =
        std::min(state_ == State::kStamp ? bytes.find_first_of(" \n") : bytes.find('\n'), bytes.size() - 1);
    std::string_view part = bytes.substr(0, end + 1);
    bytes.remove_prefix(part.size());
    const bool ends_line = part.ends_with('\n');
    if (state_ == State::kStamp) {
      unread_ += part.substr(0, kLongestStamp);
      if (!part.ends_with(' ') && !ends_line && unread_.size() < kLongestStamp) continue;
      begin_line(trim(std::exchange(unread_, {})));
      part = ends_line ? "\n" : "";
    }
    if (state_ == State::kText) {
      const size_t skipped = std::min<size_t>(bytes_to_skip_, part.size());
      bytes_to_skip_ -= static_cast<int64_t>(skipped);
      unread_ += part.substr(skipped);
      give(ends_line ? unread_.size() : unread_.rfind('\r') + 1);
      if (unread_.size() > kPageBytes) give(output::safe_cut(unread_));
    }
    if (ends_line) state_ = State::kStamp;
  }
}

bool LogCutter::has_full_page() const { return page_bytes_ >= kPageBytes; }

LogPage LogCutter::take_page(bool finished) {
  if (finished && state_ == State::kText) give(unread_.size());
  page_.more = has_full_page() && !finished;
  page_bytes_ = 0;
  return std::exchange(page_, {.cursor = page_.cursor});
}

std::string LogPage::text() const {
  std::string all;
  for (const auto& [time, line] : lines) all += line;
  return all;
}

std::optional<LogPage> read_pod_log(Client& client, const LogQuery& query, const std::stop_token& stop) {
  LogCutter cutter(query);
  const auto receive = [&](std::string_view bytes) {
    cutter.receive(bytes);
    return !cutter.has_full_page();
  };
  const HttpResponse response = client.stream(cutter.request(/*follow=*/false), receive, stop);
  if (response.status == 404 || response.status == 400) return std::nullopt;
  if (!response.ok()) response.raise();
  return cutter.take_page(query.finished && !cutter.has_full_page());
}

}  // namespace trainledger::kubernetes
