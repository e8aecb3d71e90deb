#include "services/output/incidents.h"

#include <re2/re2.h>
#include <algorithm>
#include <map>
#include <utility>
#include "services/json/utf8.h"
#include "services/model/ranks.h"
#include "services/model/strings.h"
#include "services/output/tokens.h"

namespace trainledger::output {
namespace {

constexpr size_t kLongestExamined = 4096;
constexpr size_t kMostMessageLines = 10;
constexpr size_t kMostIncidentsFollowed = 10;

bool matches(std::string_view line, const RE2& pattern) {
  return RE2::PartialMatch({line.data(), line.size()}, pattern);
}

bool is_bar(std::string_view line) {
  return contains(line, "%|") || contains(line, "it/s") || contains(line, "s/step");
}

bool is_progress(std::string_view line) {
  static const RE2 kTraining(R"((?i)(loss|acc|accuracy|step|iter|iteration|epoch)['"]?( ?[:=] ?| )['"\[]? *\d)");
  static const RE2 kTrouble(R"((?i)error|exception|fail|fatal|warn|  File |raise |assert|^    \S|\bnan\b)");
  return matches(line, kTraining) && !is_bar(line) && !matches(line, kTrouble);
}

std::string users_place(std::string_view line) {
  static const RE2 kFrame(R"re(File "([^"]+)", line (\d+))re");
  static const RE2 kLibrary(R"((site|dist)-packages/|/lib/python[\d.]*/|^<frozen|/bin/[\w-]+$)");
  constexpr size_t kLongestPath = 60;
  std::string file, number;
  if (!RE2::PartialMatch({line.data(), line.size()}, kFrame, &file, &number) || RE2::PartialMatch(file, kLibrary))
    return "";
  return (file.size() > kLongestPath ? file.substr(file.rfind('/') + 1) : file) + ":" + number;
}

// Without the time and the source file that a logger puts first.
std::string_view message_of(std::string_view line) {
  static const RE2 kPrefix(R"(\s*(what\(\):|\[?[EF]\d{3,4} [^\]]*\]|\d{4}-[\d: .-]+ [EF] [^\]]*\])\s*)");
  re2::StringPiece rest(line.data(), line.size());
  RE2::Consume(&rest, kPrefix);
  return trim({rest.data(), rest.size()});
}

// Follows the lines of one process.
class ProcessLines {
 public:
  void take(std::string_view line, bool of_launcher, std::optional<int64_t> rank, std::vector<Incident>& incidents) {
    static const RE2 kAside("Exception (ignored|in thread)|Error in (atexit|sys.excepthook)|--- Logging error");
    static const RE2 kAbort(
        R"(Fatal Python error: |^\s*what\(\): |^\[?F\d{3,4} [\d:.]+ |^[\d: .-]+ F \S+\] |Check failed: |terminated with exception: )"
        R"(|^(\S+: )?(line \d+: +\d+ )?(Segmentation fault|Bus error|Illegal instruction|Killed)\b|^panic: |LLVM ERROR: )"
        R"(|^\S+: error: |: (command )?not found$|^exec \S+: |: can't open file |error while loading shared libraries)");
    if (const size_t at = line.find("Traceback (most recent call last)"); at != std::string_view::npos) {
      // A launcher's prefix stands before each line, and a bar's remains only before the first.
      margin_ = is_bar(line) || line.substr(0, at).ends_with("Original ") ? "" : line.substr(0, at);
      return begin_traceback(rank, incidents);
    }
    const bool has_margin =
        !margin_.empty() && line.size() >= margin_.size() && line.substr(0, 2) == margin_.substr(0, 2);
    if (has_margin && state_ != State::kBetween) line.remove_prefix(margin_.size());
    // A syntax error in the script itself has no heading.
    if (state_ == State::kBetween && line.starts_with("  File \"") && !contains(line, " in ")) {
      margin_.clear();
      begin_traceback(rank, incidents);
    }
    if (is_bar(line) && state_ != State::kMessage) return;
    if (state_ == State::kFrames) return take_frame(line, incidents[own_.back()]);
    if (contains(line, "above exception")) {
      is_chained_ = !own_.empty();
    } else if (matches(line, kAside)) {
      is_aside_ = true;
      state_ = State::kBetween;
    } else if (is_progress(line) && (state_ != State::kMessage || !line.starts_with(' '))) {
      for (const size_t index : own_) ++incidents[index].progress_after;
      if (own_.size() > kMostIncidentsFollowed) own_.erase(own_.begin());
      state_ = State::kBetween;
      is_chained_ = false;
    } else if (matches(line, kAbort) && !of_launcher) {
      own_.push_back(incidents.size());
      incidents.push_back({.kind = Incident::kAbort, .rank = rank, .chain = {{{std::string(message_of(line))}}}});
      state_ = State::kMessage;
      is_chained_ = false;
    } else if (!own_.empty()) {
      take_message(line, of_launcher, incidents[own_.back()]);
    }
  }

 private:
  enum class State { kBetween, kFrames, kMessage };

  void begin_traceback(std::optional<int64_t> rank, std::vector<Incident>& incidents) {
    const Incident* last = own_.empty() ? nullptr : &incidents[own_.back()];
    // A worker's exception is quoted in that of the process which started it.
    const bool is_quoted = state_ == State::kMessage && last != nullptr && last->kind == Incident::kTraceback &&
                           (contains(last->chain.back().lines.front(), " Caught ") ||
                            contains(last->chain.back().lines.front(), "ProcessRaised"));
    if (!std::exchange(is_chained_, false) && !is_quoted) {
      own_.push_back(incidents.size());
      incidents.push_back(
          {.kind = std::exchange(is_aside_, false) ? Incident::kAside : Incident::kTraceback, .rank = rank});
    }
    state_ = State::kFrames;
    place_.clear();
    frames_ = 0;
  }

  void take_frame(std::string_view line, Incident& incident) {
    static const RE2 kException(R"(^[A-Za-z_][\w.]*(\(\w+\))?(: .*|:|)$)");
    static const RE2 kOfLauncher(
        R"(ChildFailedError|SignalException|ProcessExitedException|CalledProcessError: Command '\[.*(python|torchrun|deepspeed))");
    if (contains(line, "File \"")) {
      if (frames_++ == 0)
        incident.reached_top = incident.reached_top || line.ends_with("<module>") || contains(line, "runpy");
      if (std::string place = users_place(line); !place.empty()) place_ = std::move(place);
    } else if (matches(line, kException)) {
      incident.chain.push_back({{std::string(trim(line))}, place_});
      if (matches(line, kOfLauncher)) incident.kind = Incident::kLauncher;
      state_ = State::kMessage;
    }
  }

  void take_message(std::string_view line, bool of_launcher, Incident& incident) {
    static const RE2 kLogged(
        R"(^\[?[IWEF]\d{3,4} |^\[?\d{4}-\d\d-\d\d|^frame #|^Exception raised from|Warning|^-{20}|^={20}|^(INFO|WARNING|wandb))");
    if (incident.chain.empty()) return;
    Complaint& complaint = incident.chain.back();
    // Python lists the frames of a crash after it, innermost first.
    if (incident.kind == Incident::kAbort && complaint.lines.front().starts_with("Fatal Python")) {
      if (line.starts_with("Current thread")) complaint.place.clear();
      if (complaint.place.empty()) complaint.place = users_place(line);
      state_ = State::kBetween;
    }
    // TensorFlow lists frames in the middle of its message.
    if (state_ != State::kMessage || trim(line).empty() || contains(line, "  File \"") || line.starts_with("      "))
      return;
    if (of_launcher || is_bar(line) || matches(line, kLogged) || complaint.lines.size() >= kMostMessageLines) {
      state_ = State::kBetween;
    } else {
      complaint.lines.emplace_back(trim(line));
    }
  }

  State state_ = State::kBetween;
  std::vector<size_t> own_;  // Its latest incidents.
  std::string margin_;
  std::string place_;
  int64_t frames_ = 0;
  bool is_chained_ = false;
  bool is_aside_ = false;
};

}  // namespace

Ending ending_of(std::string_view output) {
  static const RE2 kSignal(
      R"((Signal \d+ \(SIG\w+\)) received by PID|(process rank \d+ .*exited on signal \d+ \([^)]*\))|exitcode: (-\d+)\) local_rank)");
  static const RE2 kLauncher(
      R"(torch/distributed/(elastic|run\.py|launch)|mpirun |mpiexec |prterun |Primary job +terminated|launch\.py:\d+|^srun: )");
  // What is printed while a bar is drawn stands right after it.
  static const RE2 kAfterBar(R"(%\|.*?\[\d+:\d\d[^\]]*\]\s*(\S)|(\[rank\d+\]: ?Traceback))");
  Ending ending;
  std::map<std::optional<int64_t>, ProcessLines> processes;
  std::string room;
  bool in_summary = false;
  for (const std::string valid = to_utf8(output); auto raw : split(valid, '\n')) {
    if (raw.ends_with('\r')) raw.remove_suffix(1);
    for (const std::string_view redraw : raw.empty() ? std::vector{raw} : split(raw, '\r')) {
      std::string_view line = plain_text(redraw.substr(0, kLongestExamined), room);
      if (re2::StringPiece text, mark; RE2::PartialMatch({line.data(), line.size()}, kAfterBar, &text, &mark))
        line.remove_prefix((text.empty() ? mark : text).data() - line.data());
      const auto rank = take_any_rank_mark(line);
      if (std::string named, of_mpi, code;
          RE2::PartialMatch({line.data(), line.size()}, kSignal, &named, &of_mpi, &code))
        ending.signal = !named.empty()    ? "a worker received " + named
                        : !of_mpi.empty() ? of_mpi
                                          : "a worker was ended by signal " + code.substr(1);
      const bool of_launcher = matches(line, kLauncher) && !contains(line, "File \"");
      ending.has_launcher = ending.has_launcher || of_launcher;
      const bool of_training = is_progress(line);
      in_summary =
          (in_summary || contains(line, "ChildFailedError") || (of_launcher && contains(line, "terminated"))) &&
          !of_training;
      if (of_training) {
        ending.last_lines.clear();
      } else if (!of_launcher && !in_summary && !is_bar(line) &&
                 std::ranges::any_of(line, [](unsigned char c) { return std::isalpha(c); })) {
        ending.last_lines.emplace_back(trim(line));
      }
      processes[rank].take(line, of_launcher, rank, ending.incidents);
    }
  }
  std::erase_if(ending.incidents, [](const Incident& incident) { return incident.chain.empty(); });
  return ending;
}

}  // namespace trainledger::output
