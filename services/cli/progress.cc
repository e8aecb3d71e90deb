#include "services/cli/progress.h"

#include <fmt/core.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "services/cli/terminal.h"
#include "services/engine/clock.h"
#include "services/model/objects.h"
#include "services/model/strings.h"
#include "services/system/files.h"

namespace trainledger::cli {
namespace {

constexpr int64_t kBarWidth = 20;

std::string progress_line(const Json& job, bool with_bar) {
  const Json& progress = field(job, "progress");
  std::vector<std::string> parts = {text(field(job, "name")), text(field(job, "phase"))};
  if (const int64_t percentage = integer(field(progress, "percentage"), -1); percentage >= 0) {
    const int64_t filled = std::min<int64_t>(percentage, 100) * kBarWidth / 100;
    if (with_bar) parts.push_back("[" + std::string(filled, '#') + std::string(kBarWidth - filled, '.') + "]");
    parts.push_back(fmt::format("{:3}%", percentage));
  }
  if (const int64_t seconds = integer(field(progress, "estimatedRemainingSeconds"), -1); seconds >= 0)
    parts.push_back("ETA " + format_duration(seconds * kSecond));
  if (field(progress, "step").is_number()) parts.push_back(fmt::format("step {}", integer(field(progress, "step"))));
  if (field(job, "reason") != "Running" && !is_finished(job)) {
    parts.push_back(text(field(job, "reason")) + ": " + text(field(job, "message")));
  } else if (const std::string metrics = latest_metrics(job); !metrics.empty()) {
    parts.push_back(metrics);
  }
  std::string line = printable(join(parts, "  "));
  std::ranges::replace(line, '\n', ' ');
  return line;
}

}  // namespace

std::string latest_metrics(const Json& job) {
  std::vector<std::string> metrics;
  for (const auto& [name, value] : string_map(field(job, "progress", "metrics"))) {
    const auto number = parse_number(value);
    metrics.push_back(name + "=" + (number && value.size() > 8 ? fmt::format("{:.6g}", *number) : value));
  }
  return printable(join(metrics, " "));
}

std::string outcome_line(const Json& job) {
  std::string line = text(field(job, "name")) + ": " + text(field(job, "phase"));
  if (is_finished(job))
    line += " after " + format_duration(time_of(field(job, "finishedAt")) - time_of(field(job, "createdAt")));
  if (field(job, "phase") != "Succeeded") {
    line += fmt::format(" ({}): {}", text(field(job, "reason")), text(field(job, "message")));
  } else if (const std::string metrics = latest_metrics(job); !metrics.empty()) {
    line += " (" + metrics + ")";
  }
  return printable(line) + "\n";
}

ProgressDisplay::ProgressDisplay()
    : on_terminal_(::isatty(STDERR_FILENO) == 1 && system::environment_variable("TERM") != "dumb") {}

void ProgressDisplay::show(const std::vector<Json>& jobs) {
  winsize window{};
  const bool sized = on_terminal_ && ::ioctl(STDERR_FILENO, TIOCGWINSZ, &window) == 0 && window.ws_col > 0;
  if (on_terminal_ && jobs.size() < (sized ? window.ws_row : 24U)) {
    std::string frame = drawn_lines_ > 0 ? fmt::format("\x1b[{}A", drawn_lines_) : "";
    for (const Json& job : jobs)
      frame += "\r" + shorten(progress_line(job, true), (sized ? window.ws_col : 80) - 1) + "\x1b[K\n";
    std::fputs(frame.c_str(), stderr);
    drawn_lines_ = jobs.size();
    return;
  }
  const Millis now = engine::wall_time();
  for (const Json& job : jobs) {
    Shown& shown = shown_[text(field(job, "uid"))];
    const Shown current{text(field(job, "phase")) + text(field(job, "reason")), progress_line(job, false), now};
    if (current.state == shown.state && (current.line == shown.line || now - shown.at < kSecond)) continue;
    tell(current.line);
    shown = current;
  }
}

}  // namespace trainledger::cli
