#include "services/output/patterns.h"

#include <fmt/core.h>
#include <re2/re2.h>

#include <ranges>
#include "services/json/utf8.h"
#include "services/model/embedded.h"
#include "services/model/mask.h"
#include "services/model/ranks.h"
#include "services/model/strings.h"
#include "services/render/manifest.h"
#include "services/render/schema.h"

namespace trainledger::output {

namespace {

constexpr size_t kMostIncidents = 200;

std::string tail_of(std::string_view output) {
  output = last_lines(output, kSavedOutputLines);
  return to_utf8(output.substr(output.size() - std::min(output.size(), kSavedOutputBytes)));
}

bool is_fatal(const Incident& incident) {
  // Other processes that share the output may go on for a few steps.
  const int64_t tolerated = incident.kind == Incident::kTraceback && incident.reached_top ? 20 : 0;
  return incident.kind <= Incident::kAbort && incident.progress_after <= tolerated;
}

// The ranks that raised an exception or aborted, earliest first.
std::vector<int64_t> ranks_that_raised(const Ending& ending) {
  std::vector<int64_t> ranks;
  for (const Incident& incident : ending.incidents) {
    if (incident.rank && is_fatal(incident) && std::ranges::count(ranks, *incident.rank) == 0)
      ranks.push_back(*incident.rank);
  }
  return ranks;
}

// The line within a limit, and with what the pattern found in it if that comes later. It is masked before it is cut.
std::string excerpt(const std::string& line, const RE2* pattern = nullptr) {
  constexpr size_t kLongest = 300, kAround = 100;
  const std::string masked = mask_text(line);
  re2::StringPiece found;
  if (pattern == nullptr || !pattern->Match(masked, 0, masked.size(), RE2::UNANCHORED, &found, 1))
    return shorten(masked, kLongest);
  const auto begin = static_cast<size_t>(found.data() - masked.data());
  if (begin + found.size() + 3 <= kLongest || begin < 2 * kAround)
    return shorten(masked, std::clamp(begin + found.size() + 3, kLongest, 2 * kLongest));
  const size_t from = masked.find(' ', begin - kAround / 2);
  return shorten(masked, kAround + kAround / 2) + shorten(masked.substr(std::min(from, begin)), kLongest);
}

// From torchrun's summary: its root cause, then the others that it did not end itself.
std::vector<int64_t> ranks_that_failed(std::string_view output) {
  static const RE2 kEntry(R"(rank\s+: (\d+) \(local_rank: \d+\)\s+exitcode\s+: (-?\d+))");
  constexpr int kTerminated = -15;
  const size_t root = output.rfind("Root Cause (first observed failure)");
  if (root == std::string_view::npos) return {};
  const size_t others = std::min(output.rfind("Failures:", root), root);
  std::vector<int64_t> ranks;
  for (const std::string_view part : {output.substr(root), output.substr(others, root - others)}) {
    re2::StringPiece rest(part.data(), part.size());
    for (int rank = 0, code = 0; RE2::FindAndConsume(&rest, kEntry, &rank, &code);) {
      if (ranks.empty() || code != kTerminated) ranks.push_back(rank);
    }
  }
  return ranks;
}

}  // namespace

FailurePatterns::FailurePatterns(std::string_view extra, const std::string& file) {
  add(extra, file);
  add(embedded::failure_patterns().front().content, "built-in failure patterns");
}

void FailurePatterns::add(std::string_view yaml, const std::string& file) {
  auto documents = render::read_yaml(yaml, file);
  render::check_each(documents, [&](render::Document& document) {
    if (const FieldErrors errors = render::check_schema(document.value, "[FailurePattern/name]"); !errors.empty())
      throw Error(errors);
    for (size_t i = 0; i < document.value.size(); ++i) {
      const Json& pattern = document.value[i];
      auto expression = std::make_shared<const RE2>(text(field(pattern, "pattern")), RE2::Quiet);
      if (!expression->ok()) throw Error(FieldErrors{{fmt::format("[{}].pattern", i), expression->error()}});
      patterns_.emplace_back(
          std::move(expression),
          PatternMatch{text(field(pattern, "name")), enum_named<FailureClass>(text(field(pattern, "class"))).value(),
                       flag(field(pattern, "secondary")), text(field(pattern, "hint")),
                       flag(field(pattern, "remote"))});
    }
  });
}

// The last exception, with whatever in its message or in the exceptions before it tells more.
FailurePatterns::Verdict FailurePatterns::judge(const Incident& incident) const {
  const Complaint& last = incident.chain.back();
  Verdict verdict;
  const RE2* pattern = nullptr;
  const std::string* telling = nullptr;
  for (auto known = patterns_.begin(); known != patterns_.end() && telling == nullptr; ++known) {
    for (auto complaint = incident.chain.rbegin(); complaint != incident.chain.rend() && telling == nullptr;
         ++complaint) {
      const auto line = std::ranges::find_if(
          complaint->lines, [&](const std::string& one) { return RE2::PartialMatch(one, *known->first); });
      if (line == complaint->lines.end()) continue;
      telling = &*line;
      pattern = known->first.get();
      verdict.match = known->second;
    }
  }
  const std::vector<std::string>& lines = last.lines;
  verdict.cause = excerpt(lines.front(), pattern);
  const std::string* detail = lines.front().ends_with(':') && lines.size() > 1 ? &lines[1] : nullptr;
  // NCCL says what happened after these words.
  if (const auto heading = std::ranges::find(lines, "Last error:"); lines.end() - heading > 1) detail = &heading[1];
  if (detail != nullptr) verdict.cause += " " + excerpt(*detail, pattern);
  if (telling != nullptr && !RE2::PartialMatch(verdict.cause, *pattern))
    verdict.cause += "; " + excerpt(*telling, pattern);
  const auto placed = std::find_if(incident.chain.rbegin(), incident.chain.rend(),
                                   [](const Complaint& one) { return !one.place.empty(); });
  if (placed != incident.chain.rend()) verdict.cause += " (" + shorten(placed->place, 100) + ")";
  return verdict;
}

// With no traceback, only what was printed after the last line of training can tell.
FailurePatterns::Verdict FailurePatterns::judge_last_lines(const Ending& ending, int64_t exit_code) const {
  static const RE2 kHarmless(R"((?i)warn|\binfo\b|^\[?[IW]\d{3,4} |: [IW] )");
  static const RE2 kTrouble(R"((?i)error|fatal|fail|cannot|can't|could not|unable|denied|no such|invalid|abort)");
  constexpr size_t kLinesSearched = 20;
  const std::vector<std::string>& lines = ending.last_lines;
  std::vector<const std::string*> suspects;  // The newest first.
  for (size_t back = 1; back <= std::min(lines.size(), kLinesSearched); ++back) {
    const std::string& line = lines[lines.size() - back];
    if (!RE2::PartialMatch(line, kHarmless) || (back == 1 && exit_code < 128 && ending.signal.empty()))
      suspects.push_back(&line);
  }
  if (!ending.signal.empty()) suspects.insert(suspects.begin(), &ending.signal);
  for (const auto& [pattern, match] : patterns_) {
    for (const std::string* line : suspects) {
      if (RE2::PartialMatch(*line, *pattern)) return {excerpt(*line, pattern.get()), match};
    }
  }
  if (!ending.signal.empty()) return {excerpt(ending.signal)};
  // A signal from outside has nothing to do with what was printed last.
  if (exit_code <= 0 || (exit_code > 128 && exit_code < 160) || suspects.empty()) return {};
  const auto trouble =
      std::ranges::find_if(suspects, [](const std::string* line) { return RE2::PartialMatch(*line, kTrouble); });
  if (trouble != suspects.end()) return {excerpt(**trouble)};
  return {suspects.front() == &lines.back() ? "its last line was: " + excerpt(lines.back()) : ""};
}

// Of the incidents of that rank, and failing those of the lines that bear no rank.
std::optional<FailurePatterns::Verdict> FailurePatterns::verdict_on(const Ending& ending,
                                                                    std::optional<int64_t> rank) const {
  std::optional<Verdict> best;
  std::tuple<bool, bool, bool, bool> best_worth;
  for (const Incident& incident :
       ending.incidents | std::views::reverse | std::views::filter(is_fatal) | std::views::take(kMostIncidents)) {
    if (incident.rank && incident.rank != rank) continue;
    Verdict verdict = judge(incident);
    // Under a launcher, lines without a rank may be of several processes, of which the first to fail counts.
    const bool is_shared = ending.has_launcher && !incident.rank && incident.reached_top;
    const bool is_python = incident.kind == Incident::kTraceback;
    const std::tuple worth(incident.rank.has_value() && is_python, incident.reached_top && incident.progress_after == 0,
                           is_shared && !(verdict.match && verdict.match->secondary), incident.progress_after == 0);
    if (best &&
        (worth < best_worth || (worth == best_worth && !is_shared && (is_python || best->match || !verdict.match) &&
                                !contains(verdict.cause, "Fatal Python"))))
      continue;
    if (incident.progress_after > 0 && !ending.signal.empty()) continue;
    best = std::move(verdict);
    best_worth = worth;
  }
  return best;
}

// torchrun notices failures at intervals, so its root cause may be a rank that only lost its peer.
std::optional<int64_t> FailurePatterns::failing_rank(std::string_view output, const Ending& ending) const {
  const std::vector<int64_t> failed = ranks_that_failed(output);
  const std::vector<int64_t> raised = ranks_that_raised(ending);
  std::vector<int64_t> suspects;
  // A traceback of a rank that did not fail may be one that it caught.
  std::ranges::copy_if(raised, std::back_inserter(suspects),
                       [&](int64_t rank) { return std::ranges::count(failed, rank) > 0; });
  suspects.insert(suspects.end(), failed.begin(), failed.end());
  suspects.insert(suspects.end(), raised.begin(), raised.end());
  constexpr size_t kMostSuspects = 64;
  for (const int64_t rank : suspects | std::views::take(kMostSuspects)) {
    const bool has_spoken = std::ranges::count(raised, rank) > 0;
    const auto match = has_spoken
                           ? verdict_on(ending, rank).value_or(Verdict{}).match
                           : judge_last_lines(ending_of(lines_of_rank(output, rank, /*unmarked=*/false)), 1).match;
    if (!match || !match->secondary) return rank;
  }
  return suspects.empty() ? std::nullopt : std::optional(suspects.front());
}

OutputSaved FailurePatterns::saved_output(const std::string& pod_uid, const std::string& container,
                                          std::string_view output, int64_t exit_code) const {
  const Ending ending = ending_of(output);
  const auto rank = failing_rank(output, ending);
  std::string kept = rank ? lines_of_rank(output, *rank, /*unmarked=*/true) : std::string(output);
  // What follows a rank's own traceback is its launcher's summary, which only repeats that it failed.
  const auto is_its_traceback = [&](const Incident& one) {
    return one.rank == rank && one.kind == Incident::kTraceback;
  };
  if (const size_t last = rank ? kept.rfind(fmt::format("[rank{}]:", *rank)) : std::string::npos;
      last != std::string::npos && std::ranges::any_of(ending.incidents, is_its_traceback))
    kept.resize(std::min(kept.find('\n', last), kept.size() - 1) + 1);
  auto verdict = verdict_on(ending, rank);
  if (!verdict) verdict = judge_last_lines(ending, exit_code);
  return {{.pod = pod_uid,
           .container = container,
           .text = tail_of(kept),
           .rank = rank,
           .match = std::move(verdict->match),
           .cause = std::move(verdict->cause)}};
}

}  // namespace trainledger::output
