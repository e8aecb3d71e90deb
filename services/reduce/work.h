#pragma once

#include "services/model/recovery.h"
#include "services/model/sample.h"

namespace trainledger::reduce {

// The training of one attempt.
struct Stint {
  int64_t attempt = 0;
  std::optional<int64_t> first_step;
  Millis first_at = 0;
  int64_t last_step = 0;
  std::optional<double> first_epoch;
  std::optional<double> last_epoch;
  Millis last_at = 0;
  int64_t stride = 0;      // The widest between two steps that it told of.
  Millis began_at = 0;     // When the work on its first step must have begun; 0 until there is a second.
  bool is_cyclic = false;  // Its count has begun again, so steps do not tell where it resumed.
  Millis saved_at = 0;     // Of its newest checkpoint.
  std::optional<int64_t> resumed_from;
  std::optional<Millis> kept_until;  // As a later attempt has shown; 0 if it kept nothing.

  using IsRecord = void;
  static void fields(auto& self, auto visit) {
    visit("attempt", self.attempt);
    visit("beganAt", self.began_at);
    visit("firstAt", self.first_at);
    visit("firstEpoch", self.first_epoch);
    visit("firstStep", self.first_step);
    visit("isCyclic", self.is_cyclic);
    visit("keptUntil", self.kept_until);
    visit("lastAt", self.last_at);
    visit("lastEpoch", self.last_epoch);
    visit("lastStep", self.last_step);
    visit("resumedFrom", self.resumed_from);
    visit("savedAt", self.saved_at);
    visit("stride", self.stride);
  }
  bool operator==(const Stint&) const = default;
};

// That of the sample's checkpoint, when the job is at `present`.
std::optional<int64_t> step_of_checkpoint(const Sample& sample, std::optional<int64_t> present);

// What a job has trained and saved, and how much of it later attempts built on.
struct Work {
  std::vector<Stint> stints;            // Of the attempts whose pods the job has.
  std::vector<Checkpoint> checkpoints;  // The newest, oldest first.
  std::optional<Checkpoint> saving;     // Begun, and not known to be whole.

  // These three are true if the use of some time is now judged otherwise.
  bool add_step(int64_t attempt, int64_t step, std::optional<double> epoch, Millis time);
  bool add_checkpoint(Checkpoint checkpoint, bool is_whole);
  bool finish_saving();

  // nullptr if it has neither stepped nor saved.
  const Stint* stint_of(int64_t attempt) const;
  std::optional<Checkpoint> newest_checkpoint() const {
    return checkpoints.empty() ? std::nullopt : std::optional(checkpoints.back());
  }

  using IsRecord = void;
  static void fields(auto& self, auto visit) {
    visit("checkpoints", self.checkpoints);
    visit("saving", self.saving);
    visit("stints", self.stints);
  }
  bool operator==(const Work&) const = default;
};

}  // namespace trainledger::reduce
