#pragma once

#include <memory>
#include "services/model/measure.h"

namespace re2 {
class RE2;
}

// The ways of reading a line in which the user, and not its look, says what it means.
namespace trainledger::output {

// A line of JSON whose keys are all taken as they are: a printed report, or TensorBoard's scalars.
std::optional<Sample> sample_from_json(std::string_view line);

// A trial's filters, which find its metrics as Katib's collector would.
class TrialFilters {
 public:
  explicit TrialFilters(const MeasureRule& rule);

  // Without the prefix that Katib's sidecar gives to each line that it repeats.
  std::string_view own_part(std::string_view line) const;
  // `sample` is what the line would give in any job. What the filters find takes its place.
  void read(std::string_view line, Sample sample, std::vector<Sample>& samples) const;

 private:
  std::vector<std::string> declared_;  // The objective is last.
  std::vector<std::shared_ptr<const re2::RE2>> filters_;
  bool custom_ = false;
  bool of_sidecar_ = false;
};

// The patterns that a job names for its own lines.
class JobPatterns {
 public:
  // One on each line. Any that admission would refuse is passed over.
  explicit JobPatterns(std::string_view patterns);

  // Nothing if none of them matches.
  std::optional<Sample> read(std::string_view line) const;

 private:
  std::vector<std::shared_ptr<const re2::RE2>> patterns_;
};

}  // namespace trainledger::output
