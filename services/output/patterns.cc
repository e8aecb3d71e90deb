#include "services/output/patterns.h"

#include <fmt/core.h>
#include <re2/re2.h>

#include "services/json/utf8.h"
#include "services/model/embedded.h"
#include "services/model/ranks.h"
#include "services/model/strings.h"
#include "services/render/manifest.h"
#include "services/render/schema.h"

namespace trainledger::output {

namespace {

std::string tail_of(std::string_view output) {
  output = last_lines(output, kSavedOutputLines);
  return to_utf8(output.substr(output.size() - std::min(output.size(), kSavedOutputBytes)));
}

// The ranks whose tracebacks these lines hold, earliest first.
std::vector<int64_t> ranks_that_raised(std::string_view output) {
  std::vector<int64_t> ranks;
  while (!output.empty()) {
    std::string_view line = take_line(output);
    const auto rank = take_rank_mark(line);
    if (rank && line.starts_with("Traceback (") && std::ranges::count(ranks, *rank) == 0) ranks.push_back(*rank);
  }
  return ranks;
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
                       flag(field(pattern, "secondary"))});
    }
  });
}

std::optional<PatternMatch> FailurePatterns::match_in(std::string_view output) const {
  for (const auto& [expression, match] : patterns_) {
    if (RE2::PartialMatch({output.data(), output.size()}, *expression)) return match;
  }
  return std::nullopt;
}

// torchrun notices failures at intervals, so its root cause may be a rank that only lost its peer.
std::optional<int64_t> FailurePatterns::failing_rank(std::string_view output) const {
  const std::vector<int64_t> failed = ranks_that_failed(output);
  const std::vector<int64_t> raised = ranks_that_raised(output);
  std::vector<int64_t> suspects;
  // A traceback of a rank that did not fail may be one that it caught.
  std::ranges::copy_if(raised, std::back_inserter(suspects),
                       [&](int64_t rank) { return std::ranges::count(failed, rank) > 0; });
  suspects.insert(suspects.end(), failed.begin(), failed.end());
  suspects.insert(suspects.end(), raised.begin(), raised.end());
  for (const int64_t rank : suspects) {
    const auto match = match_in(tail_of(lines_of_rank(output, rank, /*unmarked=*/false)));
    if (!match || !match->secondary) return rank;
  }
  return suspects.empty() ? std::nullopt : std::optional(suspects.front());
}

OutputSaved FailurePatterns::saved_output(const std::string& pod_uid, const std::string& container,
                                          std::string_view output) const {
  const auto rank = failing_rank(output);
  std::string kept = rank ? lines_of_rank(output, *rank, /*unmarked=*/true) : std::string(output);
  // What follows a rank's own traceback is its launcher's summary, which only repeats that it failed.
  if (rank && std::ranges::count(ranks_that_raised(output), *rank) > 0) {
    const size_t last = kept.rfind(fmt::format("[rank{}]:", *rank));
    kept.resize(std::min(kept.find('\n', last), kept.size() - 1) + 1);
  }
  const std::string tail = tail_of(kept);
  return {{.pod = pod_uid, .container = container, .text = tail, .rank = rank, .match = match_in(tail)}};
}

}  // namespace trainledger::output
