#pragma once

#include "services/model/job_events.h"
#include "services/output/reader.h"
#include "services/system/files.h"

namespace trainledger::local {

// Takes the samples from one directory of output. It only saves work: it may be lost at any time.
class Sampler {
 public:
  Sampler(system::Path directory, output::OutputReader::Rules rules)
      : directory_(std::move(directory)), rules_(std::move(rules)) {}

  struct Taken {
    std::optional<SamplesRecorded> recorded;  // Without its pod and container.
    bool more = false;
  };
  // Goes on from `logged`, the offset up to which the samples are in the log.
  Taken take(int64_t logged, bool finished, bool thinned);

 private:
  void start_reader(int64_t offset);

  system::Path directory_;
  output::OutputReader::Rules rules_;
  std::optional<output::OutputReader> reader_;
  int64_t read_to_ = 0;
  int64_t seen_to_ = 0;
  int64_t given_to_ = 0;  // The cursor of the last samples, which the log must have for the reader to go on.
};

}  // namespace trainledger::local
