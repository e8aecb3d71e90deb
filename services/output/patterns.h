#pragma once

#include <memory>

#include "services/model/job_events.h"
#include "services/output/incidents.h"

namespace re2 {
class RE2;
}

namespace trainledger::output {

inline constexpr size_t kSavedOutputLines = 100;
inline constexpr size_t kSavedOutputBytes = size_t{16} << 10U;

// More is read than is saved, since a pod's other ranks and its launcher print after the one that failed.
inline constexpr size_t kExaminedOutputLines = 2000;
inline constexpr size_t kExaminedOutputBytes = size_t{256} << 10U;

// Patterns that tell a failure's class from a pod's last output. The match is logged, so replay needs none of them.
class FailurePatterns {
 public:
  // An operator's patterns, written as in failure-patterns.yaml, come before the built-in ones.
  explicit FailurePatterns(std::string_view extra = "", const std::string& file = "");

  // What is logged of a failed container whose output ends in `output`.
  OutputSaved saved_output(const std::string& pod_uid, const std::string& container, std::string_view output,
                           int64_t exit_code = 1) const;

 private:
  struct Verdict {
    std::string cause;
    std::optional<PatternMatch> match;
  };

  void add(std::string_view yaml, const std::string& file);
  Verdict judge(const Incident& incident) const;
  Verdict judge_last_lines(const Ending& ending, int64_t exit_code) const;
  std::optional<Verdict> verdict_on(const Ending& ending, std::optional<int64_t> rank) const;
  std::optional<int64_t> failing_rank(std::string_view output, const Ending& ending) const;

  std::vector<std::pair<std::shared_ptr<const re2::RE2>, PatternMatch>> patterns_;
};

}  // namespace trainledger::output
