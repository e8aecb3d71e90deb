#pragma once

#include <map>
#include "services/output/filters.h"
#include "services/output/process_reader.h"

namespace trainledger::output {

// Finds the samples in one container's output, which it is given in order.
class OutputReader {
 public:
  struct Rules {
    std::optional<MeasureRule> trial;
    std::string patterns;
    bool of_tensorboard = false;  // The lines are those of `scalar_lines`.
  };
  OutputReader() : OutputReader(Rules{}) {}
  explicit OutputReader(const Rules& rules);

  // Of whole lines. A carriage return ends one too, as in a progress bar.
  std::vector<Sample> read(std::string_view output);
  // Likewise, with each sample at the time of its line.
  std::vector<Sample> read(const TimedLines& lines);

 private:
  void read_lines(std::string_view output, std::vector<Sample>& samples);
  void read_line(std::string_view line, std::vector<Sample>& samples);
  void limit_names(Sample& sample);

  std::optional<TrialFilters> filters_;
  JobPatterns patterns_;
  bool of_tensorboard_;
  std::map<int64_t, ProcessReader> processes_;  // By rank; -1 for lines that bear none.
  std::set<std::string> exact_names_;
  bool names_checkpoints_ = false;  // Then a line about a saved model is about something else.
  Scratch scratch_;
  std::string plain_;
  size_t last_batch_ = 0;  // How many samples it had.
};

// How much of a container's first and last output a new reader is given, when it takes over from one that was lost.
inline constexpr size_t kWarmUpBytes = size_t{128} << 10U;

// A job's samples are all kept up to this number.
inline constexpr int64_t kMaxSamples = 2'000'000;
// After that only each process's newest values are, of each batch. A trial's objective and reports stay whole.
void thin_samples(std::vector<Sample>& samples, std::string_view objective);

}  // namespace trainledger::output
