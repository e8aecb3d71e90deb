#pragma once

#include <algorithm>
#include <optional>
#include <vector>
#include "services/model/record.h"
#include "services/model/time.h"

namespace trainledger::reduce {

// How long a step takes, pauses apart.
struct Pace {
  Millis window_time = 0;
  int64_t window_steps = 0;
  int64_t window_beats = 0;
  double usual = 0;  // Milliseconds a step, as is the next.
  double latest = 0;
  int64_t usual_windows = 0;
  int64_t slow_windows = 0;  // In a row.
  Millis dropped_at = 0;
  bool is_slow = false;

  void add(Millis now, Millis gap, int64_t steps);

  using IsRecord = void;
  static void fields(auto& self, auto visit) {
    visit("droppedAt", self.dropped_at);
    visit("isSlow", self.is_slow);
    visit("latest", self.latest);
    visit("slowWindows", self.slow_windows);
    visit("usual", self.usual);
    visit("usualWindows", self.usual_windows);
    visit("windowBeats", self.window_beats);
    visit("windowSteps", self.window_steps);
    visit("windowTime", self.window_time);
  }
  bool operator==(const Pace&) const = default;
};

// Over this stretch of time and the one before, so that a single outage is forgotten.
struct RecentMaximum {
  Millis present = 0;
  Millis earlier = 0;

  Millis get() const { return std::max(present, earlier); }

  using IsRecord = void;
  static void fields(auto& self, auto visit) {
    visit("earlier", self.earlier);
    visit("present", self.present);
  }
  bool operator==(const RecentMaximum&) const = default;
};

// The gaps between the moments at which a job is heard. docs/recovery.md has the rules.
struct Rhythm {
  int64_t beats = 0;
  double usual_gap = 0;
  double deviation = 0;
  Millis watched = 0;  // The sum of the gaps.
  Millis longest_start = 0;
  RecentMaximum longest_gap;  // Long pauses apart.
  RecentMaximum longest_pause;
  int64_t long_pauses = 0;
  std::vector<int64_t> pause_intervals;  // Between the latest of them, in steps.
  int64_t stride = 0;                    // The most steps that a gap has held.
  double save_time = 0;                  // What a checkpoint adds to a gap.

  int64_t attempt = 0;  // The rest is of this one.
  int64_t attempt_beats = 0;
  Millis beat_at = 0;
  std::optional<int64_t> step;
  std::optional<int64_t> pause_step;
  int64_t pauses_in_a_row = 0;
  bool is_saving = false;
  Pace pace;

  struct Beat {
    Millis time = 0;
    int64_t attempt = 0;
    std::optional<int64_t> step;
    Millis started_at = 0;  // Of the attempt's pods; needed with its first beat.
    Millis unobserved_until = 0;
  };
  void add(const Beat& beat);

  // Whether it has been heard often enough for a silence to mean something.
  bool is_known() const;
  // How long that attempt may be silent. `total_steps` is 0 if the job has not said.
  Millis longest_silence(int64_t of_attempt, int64_t total_steps) const;

  using IsRecord = void;
  static void fields(auto& self, auto visit) {
    visit("attempt", self.attempt);
    visit("attemptBeats", self.attempt_beats);
    visit("beatAt", self.beat_at);
    visit("beats", self.beats);
    visit("deviation", self.deviation);

    visit("isSaving", self.is_saving);
    visit("longPauses", self.long_pauses);
    visit("longestGap", self.longest_gap);
    visit("longestPause", self.longest_pause);
    visit("longestStart", self.longest_start);
    visit("pace", self.pace);
    visit("pauseIntervals", self.pause_intervals);
    visit("pauseStep", self.pause_step);
    visit("pausesInARow", self.pauses_in_a_row);
    visit("saveTime", self.save_time);
    visit("step", self.step);
    visit("stride", self.stride);
    visit("usualGap", self.usual_gap);

    visit("watched", self.watched);
  }
  bool operator==(const Rhythm&) const = default;
};

}  // namespace trainledger::reduce
