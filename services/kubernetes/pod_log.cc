#include "services/kubernetes/pod_log.h"

#include <fmt/core.h>

#include "services/model/strings.h"

namespace trainledger::kubernetes {
namespace {

constexpr size_t kPageBytes = size_t{256} << 10U;

class PageReader {
 public:
  explicit PageReader(const std::string& cursor) : page_{.cursor = cursor} {
    const auto parts = split(cursor, ' ');
    if (parts.size() != 2) return;
    stamp_ = parts[0];
    second_ = parse_time(stamp_).value_or(0) / kSecond;
    to_skip_ = count_ = parse_integer(parts[1]).value_or(0);
  }

  Millis since() const { return second_ * kSecond; }

  bool receive(std::string_view bytes) {
    unread_ += bytes;
    const size_t whole = unread_.rfind('\n') + 1;
    for (const auto line : split(std::string_view(unread_).substr(0, whole), '\n')) take(line);
    unread_.erase(0, whole);
    // The rest of an endless line is dropped.
    if (unread_.size() > kPageBytes) unread_.resize(kPageBytes);
    page_.more = bytes_ >= kPageBytes;
    return !page_.more;
  }

  LogPage finish(bool finished) {
    if (finished && !page_.more && !unread_.empty()) take(unread_);
    if (!page_.lines.empty()) page_.cursor = fmt::format("{} {}", stamp_, count_);
    return std::move(page_);
  }

 private:
  void take(std::string_view line) {
    const std::string_view stamp = line.substr(0, line.find(' '));
    const auto time = parse_time(stamp);
    if (!time) return;  // The kubelet's own remark, such as that the file is gone.
    // The cursor's line is missing if the file was rotated or the container restarted.
    if (to_skip_ > 0 && *time / kSecond <= second_) {
      to_skip_ -= stamp == stamp_ ? 1 : 0;
      return;
    }
    to_skip_ = 0;
    count_ = stamp == stamp_ ? count_ + 1 : 1;
    stamp_ = stamp;
    bytes_ += line.size();
    page_.lines.emplace_back(*time, std::string(line.substr(std::min(stamp.size() + 1, line.size()))) + "\n");
  }

  LogPage page_;
  std::string unread_;
  std::string stamp_;
  int64_t second_ = 0;
  int64_t count_ = 0;
  int64_t to_skip_ = 0;
  size_t bytes_ = 0;
};

}  // namespace

std::string LogPage::text() const {
  std::string all;
  for (const auto& [time, line] : lines) all += line;
  return all;
}

std::optional<LogPage> read_pod_log(Client& client, const LogQuery& query, const std::stop_token& stop) {
  PageReader reader(query.cursor);
  StringMap parameters = {
      {"container", query.container}, {"timestamps", "true"}, {"previous", query.previous ? "true" : ""}};
  if (reader.since() != 0) {
    parameters["sinceTime"] = format_time(reader.since());
  } else if (query.tail) {
    parameters["tailLines"] = std::to_string(*query.tail);
  }
  const HttpResponse response = client.stream(
      {.target = path_of("v1", names::kPod, query.ns, query.pod) + "/log" + system::query_string(parameters),
       .token = query.token},
      [&](std::string_view bytes) { return reader.receive(bytes); }, stop);
  if (response.status == 404 || response.status == 400) return std::nullopt;
  if (!response.ok()) response.raise();
  return reader.finish(query.finished);
}

}  // namespace trainledger::kubernetes
