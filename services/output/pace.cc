#include "services/output/pace.h"

#include <algorithm>
#include <utility>
#include "services/model/measure.h"
#include "services/model/percentage.h"

namespace trainledger::output {
namespace {

// How many lines without readings may stand between a heading and those that it is for.
constexpr int kAnnouncedLines = 5;
constexpr int64_t kLargestStep = int64_t{1} << 53U;

int64_t capped_product(int64_t one, int64_t other) {
  return other != 0 && one > kLargestStep / other ? kLargestStep : one * other;
}

}  // namespace

void Pace::note_total(Role role, int64_t total) {
  if (total > 0) (role == Role::kTotalSteps ? total_steps_ : total_epochs_) = total;
}

bool Pace::is_past_training(const Line& line) const {
  return line.counter && !line.epoch && counter_ && line.counter->total != counter_->count.total &&
         counter_->count.done == counter_->count.total && heading_epoch_ && counter_->epoch == heading_epoch_;
}

void Pace::follow_epoch(const Line& line, bool measures) {
  counts_from_zero_ = counts_from_zero_ || line.has_version;
  const auto epoch = line.epoch ? count_in(line.epoch->value) : std::nullopt;
  if (!epoch) return;
  counts_from_zero_ = counts_from_zero_ || epoch->done == 0;
  if (epoch->total > 0) total_epochs_ = epoch->total;
  if (measures || line.counter || line.epoch->name->in_sentence) return;
  if (std::exchange(heading_epoch_, epoch->done) != epoch->done) lends_step_ = false;
  announced_ = kAnnouncedLines;
}

void Pace::note_bar(const Bar& bar) {
  if (bar_ && bar_->count.total != bar.count.total && bar_->count.done < bar_->count.total) outer_bar_ = bar_;
  bar_ = bar;
  if (outer_bar_ && outer_bar_->count.total == bar.count.total) outer_bar_.reset();
}

void Pace::advance(const Bar& bar) {
  const Count& count = bar.count;
  if (bar.epoch && (!counter_ || counter_->epoch != bar.epoch)) {
    // One bar may run through all epochs, and only change its label.
    spans_epochs_ = counter_ && counter_->epoch && steps_before_ == 0 && *bar.epoch == *counter_->epoch + 1 &&
                    count.done > 0 && count.done >= counter_->count.done && counter_->count.done < count.total;
    steps_before_ = spans_epochs_ ? 0 : capped_product(std::max<int64_t>(*bar.epoch - first_epoch(), 0), count.total);
  } else if (!bar.epoch && counter_ && count.done < counter_->count.done) {
    steps_before_ = std::min(steps_before_ + std::max(counter_->count.total, counter_->count.done), kLargestStep);
  }
  moved_ = !counter_ || count.done > counter_->count.done;
  counter_ = bar;
}

void Pace::follow(const Line& line, bool measures, bool of_training) {
  source_ = Source::kNone;
  moved_ = false;
  announced_ = measures ? announced_ : std::max(announced_ - 1, 0);
  follow_epoch(line, measures);
  if (line.step && (measures || !line.step_in_sentence)) {
    source_ = Source::kStep;
    if (!of_training) return;
    step_restarts_ = step_restarts_ || (line.epoch && step_ && line.step->done < step_->done);
    step_ = line.step;
    // A step within an epoch would put the epoch's results at the same place each time.
    const bool is_under_heading = heading_epoch_ && !line.epoch && line.step->total > 0;
    lends_step_ = measures ? (!line.epoch || line.step->total == 0) && !step_restarts_ : !is_under_heading;
    if (!measures) announced_ = kAnnouncedLines;
  } else if (line.counter) {
    const auto epoch = line.epoch ? count_in(line.epoch->value) : std::nullopt;
    const Bar bar{*line.counter, epoch ? epoch->done : heading_epoch_, line.has_label};
    if (line.is_bar && of_training) note_bar(bar);
    const bool is_known = line.is_bar && counter_ && counter_->count.total == bar.count.total;
    if (of_training && (measures || is_known)) {
      advance(bar);
      lends_step_ = false;
      source_ = Source::kCounter;
    } else if (measures && counter_) {
      source_ = Source::kEarlierBar;
    }
  } else if (measures && line.index) {
    source_ = Source::kIndex;
  } else if (measures && lends_step_) {
    source_ = Source::kEarlierLine;
  } else if (measures) {
    // A bar that has ended, such as that of a download, has nothing to do with what follows it.
    const auto is_running = [](const std::optional<Bar>& bar) {
      return bar && (bar->count.done < bar->count.total || bar->count.total == 0);
    };
    const bool ends_bar = bar_ && !bar_->has_label && line.epoch && line.epoch->form == Reading::kAssigned;
    if (!counter_ && (is_running(bar_) || is_running(outer_bar_) || ends_bar))
      advance(!is_running(bar_) && is_running(outer_bar_) ? *outer_bar_ : *bar_);
    if (counter_) source_ = Source::kEarlierBar;
  }
}

void Pace::place_by_step(const Line& line, Sample& sample) const {
  const Count step = source_ == Source::kStep ? *line.step : *step_;
  sample.step = step.done;
  const auto epoch = line.epoch ? count_in(line.epoch->value) : std::nullopt;
  const int64_t current = epoch ? epoch->done : heading_epoch_.value_or(-1);
  if (current >= 0 && total_epochs_ > 0 && step.total > 0 && !(line.epoch && line.epoch->form == Reading::kAssigned)) {
    const auto before = static_cast<double>(std::max<int64_t>(current - first_epoch(), 0));
    const double part = static_cast<double>(step.done) / static_cast<double>(step.total);
    const bool counts_whole_run = !step_restarts_ && before > 0 &&
                                  part * static_cast<double>(total_epochs_) >= before &&
                                  part * static_cast<double>(total_epochs_) <= before + 1;
    if (!counts_whole_run) {
      if (!sample.evaluation) sample.percentage = percentage_of(before + part, total_epochs_);
      sample.total_epochs = 0;
      return;
    }
  }
  sample.total_steps = step.total > 0 || step.done > total_steps_ ? step.total : total_steps_;
  if (sample.total_steps > 0) sample.percentage = percentage_of(static_cast<double>(step.done), sample.total_steps);
}

void Pace::place_by_counter(Sample& sample) const {
  const Count& count = counter_->count;
  sample.step = steps_before_ + count.done;
  sample.evaluation = false;
  const bool is_of_epoch = !spans_epochs_ && (counter_->epoch || steps_before_ > 0);
  const int64_t total = is_of_epoch ? capped_product(total_epochs_, count.total) : count.total;
  if (total > 0 && *sample.step <= total) {
    sample.total_steps = total;
    sample.total_epochs = 0;
    sample.percentage = percentage_of(static_cast<double>(*sample.step), total);
  } else if (!counter_->epoch && count.total > 0) {
    sample.total_epochs = 0;
    sample.percentage = percentage_of(static_cast<double>(count.done), count.total);
  }
}

void Pace::place(const Line& line, Sample& sample, bool measures) const {
  if (!line.counter && measures && !line.epoch && heading_epoch_ && is_announced() && source_ == Source::kNone)
    sample.metrics["epoch"] = std::to_string(*heading_epoch_);
  if (const auto epoch = total_epochs_ > 0 ? finite_number(value_in(sample.metrics, "epoch")) : std::nullopt;
      epoch && *epoch <= static_cast<double>(total_epochs_)) {
    sample.total_epochs = total_epochs_;
    sample.percentage = percentage_of(*epoch, total_epochs_);
  }
  switch (source_) {
    case Source::kStep:
    case Source::kEarlierLine:
      return place_by_step(line, sample);
    case Source::kCounter:
    case Source::kEarlierBar:
      return place_by_counter(sample);
    case Source::kIndex:
      sample.step = line.index;
      break;
    case Source::kNone:
      break;
  }
}

}  // namespace trainledger::output
