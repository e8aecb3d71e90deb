#include "services/cli/progress.h"

#include <fmt/core.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "services/cli/study_text.h"
#include "services/engine/clock.h"
#include "services/json/utf8.h"
#include "services/kinds/kinds.h"
#include "services/model/strings.h"
#include "services/output/vocabulary.h"
#include "services/system/files.h"

namespace trainledger::cli {
namespace {

constexpr int64_t kBarWidth = 20;

std::string study_line(const Json& study) {
  std::vector<std::string> parts = {text(study["name"]), text(study["phase"]), trial_counts(study)};
  if (flag(study["stuck"])) {
    parts.push_back(text(study["reason"]) + ": " + text(study["message"]));
  } else if (!study["best"].is_null()) {
    parts.push_back("best " + best_trial(study));
  }
  return replace_all(printable(join(parts, "  ")), "\n", " ");
}

std::string progress_line(const Json& job, bool with_bar) {
  if (is_study_kind(kind_of(job))) return study_line(job);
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

std::string brief_number(const std::string& value) {
  const auto number = parse_number(value);
  return number && value.size() > 8 && !parse_integer(value) ? fmt::format("{:.6g}", *number) : value;
}

std::string latest_metrics(const Json& job, size_t most) {
  const StringMap all = string_map(field(job, "progress", "metrics"));
  std::vector<std::pair<std::string, std::string>> shown(all.begin(), all.end());
  output::keep_most_prominent(shown, most);
  std::vector<std::string> metrics;
  metrics.reserve(shown.size());
  for (const auto& [name, value] : shown) metrics.push_back(name + "=" + brief_number(value));
  return printable(join(metrics, " "));
}

std::string outcome_line(const Json& job) {
  std::string line = text(field(job, "name")) + ": " + text(field(job, "phase"));
  if (is_finished(job))
    line += " after " + format_duration(time_of(field(job, "finishedAt")) - time_of(field(job, "createdAt")));
  if (field(job, "phase") == "Succeeded" && !field(job, "best").is_null()) {
    line += fmt::format(", {}; best {}", trial_counts(job), best_trial(job));
  } else if (field(job, "phase") != "Succeeded" || is_study_kind(kind_of(job))) {
    line += fmt::format(" ({}): {}", text(field(job, "reason")), text(field(job, "message")));
  } else if (const std::string metrics = latest_metrics(job); !metrics.empty()) {
    line += " (" + metrics + ")";
  }
  if (const std::string& name = text(field(job, "progress", "diverged")); !name.empty())
    line += fmt::format("; it has diverged: its {} is not a finite number", name);
  return printable(line) + "\n";
}

ProgressDisplay::ProgressDisplay(bool among_output)
    : on_terminal_(!among_output && ::isatty(STDERR_FILENO) == 1 && system::environment_variable("TERM") != "dumb") {}

void ProgressDisplay::show(const std::vector<Json>& jobs) {
  winsize window{};
  const bool sized = on_terminal_ && ::ioctl(STDERR_FILENO, TIOCGWINSZ, &window) == 0 && window.ws_col > 0;
  const size_t height = sized ? window.ws_row : 24U;
  if (!on_terminal_ || jobs.size() >= height) {
    for (const Json& job : jobs) show_in_lines(job);
    return;
  }
  std::vector<std::string> lines;
  size_t spare = height - 1 - jobs.size();
  for (const Json& job : jobs) {
    lines.push_back(progress_line(job, true));
    if (field(job, "trials").empty() || spare < 2) continue;
    std::vector<Row> rows = trial_rows(job, job["trials"]);
    if (rows.size() > spare) rows.erase(rows.begin() + 1, rows.end() - static_cast<ptrdiff_t>(spare) + 1);
    spare -= rows.size();
    const std::string below = table(rows, "  ");
    for (const auto line : split(std::string_view(below).substr(0, below.size() - 1), '\n')) lines.emplace_back(line);
  }
  std::string frame = drawn_lines_ > 0 ? fmt::format("\x1b[{}A", drawn_lines_) : "";
  for (const auto& line : lines) frame += "\r" + shorten(line, (sized ? window.ws_col : 80) - 1) + "\x1b[K\n";
  if (lines.size() < drawn_lines_) frame += "\x1b[J";
  std::fputs(frame.c_str(), stderr);
  drawn_lines_ = lines.size();
}

void ProgressDisplay::show_in_lines(const Json& view) {
  const Millis now = engine::wall_time();
  const auto show_if_new = [&](const std::string& key, const Json& subject, const std::string& line) {
    Shown& shown = shown_[key];
    const Shown current{text(field(subject, "phase")) + text(field(subject, "reason")), line, now};
    if (current.state == shown.state && (current.line == shown.line || now - shown.at < kSecond)) return;
    tell(current.line);
    shown = current;
  };
  const Json& trials = field(view, "trials");
  const std::vector<Row> rows = trial_rows(view, trials);
  for (size_t i = 0; i < trials.size(); ++i) {
    std::string line = fmt::format("  trial {} {}  {}", integer(trials[i]["number"]), rows[i + 1][1], rows[i + 1][2]);
    for (size_t column = 3; column + 2 < rows[0].size(); ++column)
      line += fmt::format("  {}={}", lower(rows[0][column]), rows[i + 1][column]);
    if (!rows[i + 1].back().empty()) line += "  " + rows[i + 1].back();
    show_if_new(text(trials[i]["name"]), trials[i], printable(line));
  }
  show_if_new(text(field(view, "uid")), view, progress_line(view, false));
}

}  // namespace trainledger::cli
