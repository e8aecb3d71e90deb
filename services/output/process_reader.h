#pragma once

#include "services/output/columns.h"
#include "services/output/pace.h"

namespace trainledger::output {

// A container's output gives no more names than this, besides "loss".
inline constexpr size_t kMaxNames = 1000;

// What the readers of one container's processes share.
struct Scratch {
  std::vector<Token> tokens;
  Line line;
  size_t names_used = 0;
};

// Reads the lines of one process in order, since a line's meaning may depend on those before it.
class ProcessReader {
 public:
  // Adds the line's samples, of which the last is its own and any before it were held back.
  void read(std::string_view text, Scratch& scratch, std::vector<Sample>& samples);
  // From now on `samples` is another list.
  void begin_batch() { awaits_bar_.reset(); }

 private:
  enum class Use { kNone, kPoint, kSetting, kHeld };
  struct Surroundings {
    bool is_placed = false;  // The line has a step or an epoch.
    bool has_measure = false;
    bool lists_settings = false;
  };

  bool is_noise(std::string_view text, const Line& line);
  Use use_of(const Reading& reading, const Surroundings& around) const;
  void drop_redrawn(Line& line);
  void take_readings(Scratch& scratch, const Surroundings& around, Sample& sample, std::vector<Sample>& samples);
  void settle_step(const Line& line, Sample& sample);

  Names names_;
  Columns columns_;
  Pace pace_;
  bool training_ = false;  // Start-up is over.
  bool in_traceback_ = false;
  bool skips_source_ = false;
  int quiet_lines_ = 0;
  Split announced_ = Split::kNone;  // By a heading such as "Validation:".
  int64_t redraws_ = 0;
  std::optional<int64_t> bar_step_, last_bar_step_;  // As the bar showed it, and as it was given.
  bool redraws_within_step_ = false;
  std::optional<std::pair<size_t, int64_t>> awaits_bar_;  // A sample that the next redraw may correct, and its step.
};

}  // namespace trainledger::output
