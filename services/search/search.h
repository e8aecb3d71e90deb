#pragma once

#include <cstdint>
#include <memory>

#include "services/model/space.h"

// Samplers and pruners. They minimise: a caller that maximises changes the sign.
namespace trainledger::search {

// A trial's curve at one of the places where its pruner looks.
struct Mark {
  int64_t at = 0;
  double value = 0;  // Infinity if it was not a finite number.
  double best = 0;   // Up to here; infinity if no value was finite.
  double mean = 0;   // Of the finite values up to here; likewise.
};

struct Trial {
  enum class State { kRunning, kComplete, kPruned, kFailed };

  Assignment assignment;
  State state = State::kRunning;
  std::optional<double> loss;  // Finite. A complete trial has one; a pruned one may.
  std::vector<Mark> marks;
  std::vector<double> other_losses;  // Of a complete trial, for the objectives after the first.
};

// One study's sampler and pruner. An answer depends only on the seed and on each trial's latest update, not on the
// order in which updates came or on earlier questions, so a search that is rebuilt from the log goes on in the same
// way.
class Search {
 public:
  // A pruner without a name prunes nothing.
  Search(Space space, Method sampler, Method pruner, uint64_t seed);
  Search(Search&&) noexcept;
  Search& operator=(Search&&) noexcept;
  ~Search();

  // Trials count from 1. An update of a trial replaces what was known of it.
  void tell(int64_t number, Trial trial);
  // A finished trial of an earlier study. It informs the sampler, and its assignment may be drawn again.
  // One that does not fit the space is ignored.
  void tell_earlier(Trial trial);

  // An assignment that no trial has had; nothing if the space is exhausted.
  // A population repeats assignments, and gives nothing until its last generation has finished.
  std::optional<Assignment> draw(int64_t number);
  // The trial from whose checkpoints the one just drawn goes on; 0 for none.
  int64_t parent_of(int64_t number) const;
  // Why the trial should stop at its mark of this index, in words that need no sign; nothing if it should go on.
  std::optional<std::string> judge(int64_t number, size_t mark);

 private:
  struct Implementation;
  std::unique_ptr<Implementation> implementation_;
};

// For each of these losses of several objectives, whether no other is as good in all and better in one.
std::vector<bool> pareto_front(const std::vector<std::vector<double>>& losses);

// Each parameter's share in the variation of the complete trials' losses. The shares add up to 1.
// Empty if there are too few such trials, or their losses are all equal.
std::map<std::string, double> importance(const Space& space, const std::vector<Trial>& trials);

}  // namespace trainledger::search
