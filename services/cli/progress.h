#pragma once

#include "services/json/json.h"
#include "services/model/time.h"

namespace trainledger::cli {

inline bool is_finished(const Json& job) {
  return field(job, "phase") == "Succeeded" || field(job, "phase") == "Failed";
}

inline bool has_live_pods(const Json& job) {
  const Json& pods = field(job, "pods");
  return std::any_of(pods.begin(), pods.end(), [](const Json& pod) { return field(pod, "finishedAt").is_null(); });
}

// A long number in six digits; anything else as it is.
std::string brief_number(const std::string& value);

// "loss=0.31 accuracy=0.9"
std::string latest_metrics(const Json& job, size_t most = 6);

// "train: Succeeded in 12s (loss=0.31)", with a line feed.
std::string outcome_line(const Json& job);

// Shows jobs' and studies' progress on stderr: bars that are redrawn on a terminal, else a line whenever something
// changes.
class ProgressDisplay {
 public:
  // With `among_output`, it writes lines even on a terminal.
  explicit ProgressDisplay(bool among_output = false);
  // A study's view may have "trials", which are shown below it.
  void show(const std::vector<Json>& jobs);
  // Something else is about to be written below the bars.
  void interrupt() { drawn_lines_ = 0; }

 private:
  struct Shown {
    std::string state;
    std::string line;
    Millis at = 0;
  };

  void show_in_lines(const Json& view);

  bool on_terminal_;
  size_t drawn_lines_ = 0;
  std::map<std::string, Shown> shown_;
};

}  // namespace trainledger::cli
