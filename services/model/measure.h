#pragma once

#include <set>
#include "services/model/sample.h"

// How a trial's metrics are read, and what is kept of them for its study.
namespace trainledger {

// It travels in an annotation of the trial's job, so that the job's stream replays without the study's.
struct MeasureRule {
  std::string objective;
  bool maximize = false;
  std::vector<std::string> metrics;  // Those beside the objective.
  std::vector<std::string> filters;  // Patterns whose two groups are a name and its value; none is Katib's default.
  bool ignores_output = false;
  bool adopted = false;  // Katib started the trial, so its output is that of Katib's sidecar.

  // Whose output is read; what is not set matches any.
  std::string container;
  std::string replicated_job;
  std::optional<int64_t> rank;

  // Where the pruner looks: at `first_mark`, and from there on by a factor. 0 is nowhere.
  int64_t first_mark = 0;
  double mark_factor = 0;
  int64_t marks_below = 0;
  bool in_steps = false;  // Else in reports of the objective.

  using IsRecord = void;
  static void fields(auto& self, auto visit) {
    visit("adopted", self.adopted);
    visit("container", self.container);
    visit("filters", self.filters);
    visit("firstMark", self.first_mark);
    visit("ignoresOutput", self.ignores_output);
    visit("inSteps", self.in_steps);
    visit("markFactor", self.mark_factor);
    visit("marksBelow", self.marks_below);
    visit("maximize", self.maximize);
    visit("metrics", self.metrics);
    visit("objective", self.objective);
    visit("rank", self.rank);
    visit("replicatedJob", self.replicated_job);
  }
  bool operator==(const MeasureRule&) const = default;
};

// Of one metric, as it was written. `min` and `max` are of the finite values, and empty without any.
struct Range {
  std::string min;
  std::string max;
  std::string latest;

  using IsRecord = void;
  static void fields(auto& self, auto visit) {
    visit("latest", self.latest);
    visit("max", self.max);
    visit("min", self.min);
  }
  bool operator==(const Range&) const = default;
};

// The objective's curve at a place where the pruner looks. What is not finite is not set.
struct Mark {
  int64_t at = 0;
  std::optional<double> value;
  std::optional<double> best;
  std::optional<double> mean;

  using IsRecord = void;
  static void fields(auto& self, auto visit) {
    visit("at", self.at);
    visit("best", self.best);
    visit("mean", self.mean);
    visit("value", self.value);
  }
  bool operator==(const Mark&) const = default;
};

inline constexpr size_t kMaxMarks = 256;
inline constexpr size_t kMaxFilters = 16;

// The summary of one source's samples. Its size does not depend on their number.
struct Measurement {
  std::map<std::string, Range> ranges;
  int64_t reports = 0;  // Of the objective.
  int64_t finite_reports = 0;
  double mean = 0;
  std::vector<Mark> marks;
  // Every metric as it stood in the epoch whose objective was the lowest, and the highest.
  StringMap at_min;
  StringMap at_max;
  // An epoch's values may come on several lines. It lasts until a name comes again or the step changes.
  std::set<std::string> epoch_names;
  std::optional<int64_t> epoch_step;
  bool epoch_has_min = false;
  bool epoch_has_max = false;

  // A sample that is `overtaken` is older than one that was added before it.
  void add(const MeasureRule& rule, const Sample& sample, bool overtaken = false);

  using IsRecord = void;
  static void fields(auto& self, auto visit) {
    visit("atMax", self.at_max);
    visit("atMin", self.at_min);
    visit("epochHasMax", self.epoch_has_max);
    visit("epochHasMin", self.epoch_has_min);
    visit("epochNames", self.epoch_names);
    visit("epochStep", self.epoch_step);
    visit("finiteReports", self.finite_reports);
    visit("marks", self.marks);
    visit("mean", self.mean);
    visit("ranges", self.ranges);
    visit("reports", self.reports);
  }
  bool operator==(const Measurement&) const = default;
};

std::optional<double> finite_number(std::string_view input);

// "NaN" or "infinite" for a value that is so; else empty.
std::string_view non_finite_word(std::string_view value);

}  // namespace trainledger
