#pragma once

#include "services/model/sample.h"
#include "services/output/line.h"

namespace trainledger::output {

// How far one process is, from the steps, epochs, totals and bars of all its lines.
class Pace {
 public:
  // Takes in what the line tells. With `measures`, it has readings that need a place.
  void follow(const Line& line, bool measures, bool of_training);
  void note_total(Role role, int64_t total);

  // Gives the sample the place of the line that was followed last.
  void place(const Line& line, Sample& sample, bool measures) const;

  // Whether that line's step is another line's.
  bool is_borrowed() const { return source_ == Source::kEarlierLine || source_ == Source::kEarlierBar; }
  bool is_from_earlier_bar() const { return source_ == Source::kEarlierBar; }
  // Whether the line was a redraw of the training's bar, and whether that had moved on.
  bool is_on_bar() const { return source_ == Source::kCounter; }
  bool has_moved() const { return moved_; }
  // Whether the line follows one that only gave a step or an epoch.
  bool is_announced() const { return announced_ > 0; }
  // A count that comes after the last epoch, and is not the training's.
  bool is_past_training(const Line& line) const;

 private:
  enum class Source { kNone, kStep, kIndex, kCounter, kEarlierLine, kEarlierBar };
  struct Bar {
    Count count;
    std::optional<int64_t> epoch;
    bool has_label = false;
  };

  void follow_epoch(const Line& line, bool measures);
  void note_bar(const Bar& bar);
  void advance(const Bar& bar);
  void place_by_step(const Line& line, Sample& sample) const;
  void place_by_counter(Sample& sample) const;
  int64_t first_epoch() const { return counts_from_zero_ ? 0 : 1; }

  Source source_ = Source::kNone;
  bool moved_ = false;
  int announced_ = 0;

  int64_t total_steps_ = 0;
  int64_t total_epochs_ = 0;
  bool counts_from_zero_ = false;
  std::optional<int64_t> heading_epoch_;  // From a line such as "Epoch 2/10", for those below it.
  std::optional<Count> step_;             // The last that was named.
  bool step_restarts_ = false;
  bool lends_step_ = false;

  std::optional<Bar> bar_, outer_bar_;  // Those that were drawn last, whatever they count.
  std::optional<Bar> counter_;          // The one that is known to count the training.
  int64_t steps_before_ = 0;            // In its earlier rounds.
  bool spans_epochs_ = false;
};

}  // namespace trainledger::output
