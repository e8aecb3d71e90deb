#pragma once

#include <memory>
#include "services/model/measure.h"

namespace re2 {
class RE2;
}

namespace trainledger {

// A line as UTF-8, without a terminal's escape sequences.
std::string without_colours(std::string_view line);

// The numbers in one line of output: `name=value` words, or a JSON object. Nothing if it has none.
std::optional<Sample> sample_from_line(std::string_view line);

// Those of each line, where a carriage return ends one too, as in a progress bar.
std::vector<Sample> samples_from_output(std::string_view output);

// Finds the samples in a container's output: as for any job, and with a rule also as Katib's collector would.
class OutputReader {
 public:
  explicit OutputReader(const std::optional<MeasureRule>& rule = std::nullopt);
  std::vector<Sample> read(std::string_view output) const;

 private:
  void read_line(std::string_view line, std::vector<Sample>& samples) const;

  std::vector<std::string> declared_;  // None without a rule.
  std::vector<std::shared_ptr<const re2::RE2>> filters_;
  bool custom_ = false;
  bool of_sidecar_ = false;
};

}  // namespace trainledger
