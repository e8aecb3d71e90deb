#include "services/reduce/work.h"
#include <algorithm>
#include <ranges>
#include <utility>

namespace trainledger::reduce {
namespace {

constexpr size_t kCheckpointsKept = 8;

Stint& stint_for(Work& work, int64_t attempt) {
  const auto found = std::ranges::lower_bound(work.stints, attempt, {}, &Stint::attempt);
  return found != work.stints.end() && found->attempt == attempt ? *found : *work.stints.insert(found, {attempt});
}

Millis share_of(Millis time, int64_t part, int64_t whole) {
  return static_cast<Millis>(static_cast<double>(time) *
                             std::min(static_cast<double>(part) / static_cast<double>(whole), 1e3));
}

// An attempt first tells of a step within a stride or two after the one that it resumed from.
int64_t step_resumed_from(const Work& work, int64_t first_step, int64_t stride) {
  for (const Checkpoint& checkpoint : std::views::reverse(work.checkpoints)) {
    if (checkpoint.step && *checkpoint.step <= first_step && first_step - *checkpoint.step <= 2 * stride)
      return *checkpoint.step;
  }
  return std::max<int64_t>(first_step - stride, 0);
}

Millis time_of_step(const Work& work, const Stint& stint, int64_t step) {
  if (step == 0 || step < stint.first_step) return 0;
  if (step >= stint.last_step) return stint.last_at;
  for (const Checkpoint& checkpoint : work.checkpoints) {
    if (checkpoint.attempt == stint.attempt && checkpoint.step == step) return checkpoint.at;
  }
  return stint.first_at +
         share_of(stint.last_at - stint.first_at, step - *stint.first_step, stint.last_step - *stint.first_step);
}

// Trainers also tell of each file in a checkpoint.
bool is_file_of(const Checkpoint& whole, const Checkpoint& part) {
  return part.path.starts_with(whole.path + "/") && part.step == whole.step &&
         (part.step || part.at - whole.at < kMinute);
}

void reveal_resumption(Work& work, Stint& stint) {
  for (Stint& earlier : std::views::reverse(work.stints)) {
    if (earlier.attempt >= stint.attempt || !earlier.first_step) continue;
    if (earlier.first_epoch && stint.first_epoch > earlier.first_epoch && stint.first_step <= earlier.first_step)
      earlier.is_cyclic = stint.is_cyclic = true;
    if (earlier.is_cyclic) continue;
    if (!stint.resumed_from) {
      const bool is_from_scratch = earlier.resumed_from.value_or(0) == 0 && stint.first_step <= earlier.first_step;
      stint.resumed_from =
          is_from_scratch ? 0 : step_resumed_from(work, *stint.first_step, std::max<int64_t>(earlier.stride, 1));
    }
    const Millis kept = time_of_step(work, earlier, *stint.resumed_from);
    earlier.kept_until = std::min(kept, earlier.kept_until.value_or(kept));
  }
}

}  // namespace

std::optional<int64_t> step_of_checkpoint(const Sample& sample, std::optional<int64_t> present) {
  if (sample.step) present = sample.step;
  // The number in a name may count epochs or saves, or be a date.
  constexpr int64_t kMostUntoldSteps = 10'000;
  const auto& given = sample.checkpoint_step;
  return given && (!present || (*given >= *present / 4 && *given / 2 <= *present / 2 + kMostUntoldSteps)) ? given
                                                                                                          : present;
}

bool Work::add_step(int64_t attempt, int64_t step, std::optional<double> epoch, Millis time) {
  Stint& stint = stint_for(*this, attempt);
  if (epoch) stint.last_epoch = epoch;
  if (!stint.first_epoch) stint.first_epoch = epoch;
  if (stint.first_step && step == stint.last_step) return false;
  // Before the training, such a line only says where checkpoints will go.
  if (!stint.first_step) saving.reset();
  bool changed = saving && (step > saving->step || step < stint.last_step) && finish_saving();
  if (!stint.first_step) {
    stint.first_step = step;
    stint.first_at = time;
    reveal_resumption(*this, stint);
    changed = true;
  } else if (step < stint.last_step) {
    stint.is_cyclic = true;
  } else {
    stint.stride = std::max(stint.stride, step - stint.last_step);
    if (stint.began_at == 0) {
      const int64_t steps_before = std::max(*stint.first_step - stint.resumed_from.value_or(0), int64_t{1});
      stint.began_at = stint.first_at - share_of(std::max<Millis>(time - stint.last_at, 0), steps_before, stint.stride);
      changed = true;
    }
  }
  stint.last_step = step;
  stint.last_at = time;
  return changed;
}

bool Work::add_checkpoint(Checkpoint checkpoint, bool is_whole) {
  const auto latest = saving ? saving : newest_checkpoint();
  if (latest && (checkpoint.attempt < latest->attempt || is_file_of(*latest, checkpoint))) return false;
  saving = std::move(checkpoint);
  return is_whole && finish_saving();
}

bool Work::finish_saving() {
  if (!saving) return false;
  // A file that is written again no longer holds the earlier step.
  std::erase_if(checkpoints, [&](const Checkpoint& earlier) { return earlier.path == saving->path; });
  stint_for(*this, saving->attempt).saved_at = saving->at;
  checkpoints.push_back(*std::exchange(saving, std::nullopt));
  if (checkpoints.size() > kCheckpointsKept) checkpoints.erase(checkpoints.begin());
  return true;
}

const Stint* Work::stint_of(int64_t attempt) const {
  const auto found = std::ranges::find(stints, attempt, &Stint::attempt);
  return found == stints.end() ? nullptr : &*found;
}

}  // namespace trainledger::reduce
