#include "services/reduce/rhythm.h"
#include <algorithm>
#include <cmath>
#include <utility>

namespace trainledger::reduce {
namespace {

constexpr int64_t kBeatsToKnow = 20;
constexpr int64_t kWarmUpBeats = 10;  // First steps compile, and fill caches.
constexpr Millis kSilenceOfUnknownJob = 6 * kHour;
constexpr Millis kShortestHang = 3 * kMinute;
constexpr Millis kShortestHangAtStart = 30 * kMinute;
constexpr Millis kShortestHangAtEnd = kHour;
constexpr Millis kShortestPause = kMinute;
constexpr Millis kShortestLongPause = 8 * kMinute;
constexpr double kGapsInPause = 3;
constexpr int64_t kMostPausesInARow = 2;  // An evaluation and a checkpoint. More are a new pace.
constexpr Millis kRhythmStretch = 14 * kDay;
constexpr size_t kPauseIntervals = 8;
constexpr int64_t kPausesToKnow = 4;

// A pause of a kind that has not come yet, such as the first evaluation, grows less likely as the job goes on.
constexpr Millis kCaution = 30 * kMinute;
constexpr Millis kCautionOncePausesAreKnown = 10 * kMinute;
constexpr Millis kCautiousFor = 5 * kDay;

constexpr Millis kPaceWindow = 2 * kMinute;
constexpr int64_t kBeatsInPaceWindow = 5;
constexpr int64_t kWindowsToJudge = 3;
constexpr Millis kSlowFor = 10 * kMinute;
constexpr double kSlowRatio = 1.5;
constexpr double kRecoveredRatio = 1.25;

// The plain mean of the first values, and then one that forgets.
void average_in(double& mean, double value, int64_t count, int64_t memory) {
  mean += (value - mean) / static_cast<double>(std::clamp<int64_t>(count, 1, memory));
}

void note_long_pause(Rhythm& rhythm) {
  ++rhythm.long_pauses;
  if (rhythm.step == rhythm.pause_step) return;
  if (rhythm.pause_step && rhythm.step) rhythm.pause_intervals.push_back(*rhythm.step - *rhythm.pause_step);
  if (rhythm.pause_intervals.size() > kPauseIntervals) rhythm.pause_intervals.erase(rhythm.pause_intervals.begin());
  rhythm.pause_step = rhythm.step;
}

void learn_gap(Rhythm& rhythm, const Rhythm::Beat& beat, Millis gap) {
  if (rhythm.watched % kRhythmStretch + gap >= kRhythmStretch) {
    for (RecentMaximum* longest : {&rhythm.longest_gap, &rhythm.longest_pause})
      *longest = {.earlier = longest->present};
  }
  rhythm.watched += gap;
  if (rhythm.step && beat.step) rhythm.stride = std::max(rhythm.stride, *beat.step - *rhythm.step);
  const auto length = static_cast<double>(gap);
  const bool is_pause = rhythm.beats > 0 && gap > kShortestPause && length > kGapsInPause * rhythm.usual_gap;
  const bool is_long_pause = is_pause && gap >= kShortestLongPause;
  Millis& longest = (is_long_pause ? rhythm.longest_pause : rhythm.longest_gap).present;
  longest = std::max(longest, gap);
  if (is_long_pause) note_long_pause(rhythm);

  if (rhythm.is_saving)
    average_in(rhythm.save_time, std::max(length - rhythm.usual_gap, 1.0), rhythm.save_time == 0 ? 1 : 4, 4);

  rhythm.pauses_in_a_row = is_pause ? rhythm.pauses_in_a_row + 1 : 0;
  if (is_pause && rhythm.pauses_in_a_row <= kMostPausesInARow) return;
  if (rhythm.beats++ > 0) average_in(rhythm.deviation, std::abs(length - rhythm.usual_gap), rhythm.beats - 1, 64);
  average_in(rhythm.usual_gap, length, rhythm.beats, 64);
  if (rhythm.step && beat.step >= rhythm.step) rhythm.pace.add(beat.time, gap, *beat.step - *rhythm.step);
}

bool has_regular_pauses(const Rhythm& rhythm) {
  if (std::ssize(rhythm.pause_intervals) < kPausesToKnow) return false;
  const auto [least, most] = std::ranges::minmax(rhythm.pause_intervals);
  return least > 0 && most - least <= least / 5;
}

// Without a total, any step may be the last, which an evaluation often follows.
bool may_pause_now(const Rhythm& rhythm, int64_t total_steps) {
  if (total_steps == 0 || !rhythm.pause_step || !rhythm.step || !has_regular_pauses(rhythm)) return true;
  const int64_t least = std::ranges::min(rhythm.pause_intervals), since = *rhythm.step - *rhythm.pause_step;
  return since <= 0 || since >= least - least / 5 - rhythm.stride;
}

}  // namespace

void Pace::add(Millis now, Millis gap, int64_t steps) {
  window_time += gap;
  window_steps += steps;
  window_beats += steps > 0 ? 1 : 0;
  if (steps == 0 || window_time < kPaceWindow || window_beats < kBeatsInPaceWindow) return;
  const Millis began_at = now - window_time;
  latest = static_cast<double>(window_time) / static_cast<double>(window_steps);
  window_time = window_steps = window_beats = 0;
  if (usual_windows >= kWindowsToJudge && latest > usual * (is_slow ? kRecoveredRatio : kSlowRatio)) {
    if (slow_windows++ == 0) dropped_at = began_at;
    is_slow = slow_windows >= kWindowsToJudge && now - dropped_at >= kSlowFor;
    return;
  }
  slow_windows = 0;
  is_slow = false;
  average_in(usual, latest, ++usual_windows, 32);
}

void Rhythm::add(const Beat& beat) {
  if (beat.attempt < attempt) return;
  if (std::exchange(attempt, beat.attempt) != beat.attempt) {
    attempt_beats = 0;
    beat_at = beat.started_at;
    step = pause_step = std::nullopt;
    pace = {.usual = pace.usual, .usual_windows = pace.usual_windows};
  }
  const Millis gap = beat_at == 0 ? 0 : beat.time - beat_at;
  // Several ranks tell of each step.
  if (attempt_beats > 0 && gap <= 0) {
    step = beat.step;
    return;
  }
  const bool was_observed = beat.unobserved_until <= beat_at;
  if (++attempt_beats <= kWarmUpBeats) {
    if (was_observed) longest_start = std::max(longest_start, gap);
  } else if (was_observed) {
    learn_gap(*this, beat, gap);
  }
  beat_at = beat.time;
  step = beat.step;
  is_saving = false;
}

bool Rhythm::is_known() const { return beats >= kBeatsToKnow; }

Millis Rhythm::longest_silence(int64_t of_attempt, int64_t total_steps) const {
  const Millis longest = std::max(longest_gap.get(), longest_pause.get());
  if (!is_known()) return std::max(kSilenceOfUnknownJob, 4 * std::max(longest, longest_start));

  const bool knows_pauses = long_pauses >= kPausesToKnow;
  const Millis caution =
      knows_pauses ? kCautionOncePausesAreKnown : kCaution * kCautiousFor / std::max(watched, kCautiousFor);
  const Millis ordinary =
      std::max({kShortestHang, caution, static_cast<Millis>(3 * usual_gap + 20 * deviation), 4 * longest_gap.get()});
  const Millis with_pause = std::max(ordinary, (knows_pauses ? 2 : 4) * longest_pause.get());
  if (of_attempt != attempt || attempt_beats < kWarmUpBeats)
    return std::max({with_pause, kShortestHangAtStart, 4 * longest_start});
  if (total_steps != 0 && step >= total_steps - std::max<int64_t>(total_steps / 100, 1))
    return std::max({with_pause, kShortestHangAtEnd, 4 * longest});
  return may_pause_now(*this, total_steps) ? with_pause : ordinary;
}

}  // namespace trainledger::reduce
