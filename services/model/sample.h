#pragma once

#include "services/model/record.h"
#include "services/model/strings.h"
#include "services/model/time.h"

namespace trainledger {

// What a job said about itself at one moment. Values stay text, because JSON has no NaN.
struct Sample {
  Millis time = 0;  // 0: that of the event.
  std::optional<int64_t> step;
  std::optional<int64_t> percentage;
  std::optional<int64_t> remaining_seconds;
  StringMap metrics;
  // What `percentage` was worked out from; both are 0 if the job gave it itself.
  int64_t total_steps = 0;
  int64_t total_epochs = 0;
  bool evaluation = false;      // Its step counts an evaluation's batches, not the training's.
  std::optional<int64_t> rank;  // Where the line says which process printed it.
  // Numbers that make no point, such as the batch size or a learning rate among the arguments.
  StringMap settings;
  bool inferred = false;  // It has a trial's objective, in a form that the study's filter does not find.
  std::string report_id;  // Of a report, posted or printed: see report_id.h.

  std::string checkpoint;  // The path of one that was saved.
  std::optional<int64_t> checkpoint_step;
  bool is_saving = false;  // That checkpoint is only begun.

  bool has_progress() const { return !metrics.empty() || step || percentage; }

  using IsRecord = void;
  static void fields(auto& self, auto visit) {
    visit("checkpoint", self.checkpoint);
    visit("checkpointStep", self.checkpoint_step);
    visit("evaluation", self.evaluation);
    visit("inferred", self.inferred);
    visit("metrics", self.metrics);
    visit("percentage", self.percentage);
    visit("rank", self.rank);
    visit("remainingSeconds", self.remaining_seconds);
    visit("reportId", self.report_id);
    visit("saving", self.is_saving);
    visit("settings", self.settings);
    visit("step", self.step);
    visit("time", self.time);
    visit("totalEpochs", self.total_epochs);
    visit("totalSteps", self.total_steps);
  }
  bool operator==(const Sample&) const = default;
};

inline constexpr size_t kMaxMetrics = 256;
inline constexpr size_t kMaxSettings = 64;
inline constexpr size_t kMaxMetricTextBytes = 64;
inline constexpr size_t kMaxCheckpointBytes = 1024;

// Whether it is within the limit, on one line, and holds nothing that would be masked.
bool is_checkpoint_path(std::string_view path);

// Such as loss, val_loss or Loss/train.
bool names_a_loss(std::string_view name);

// Adds the value if it is a number within the limits, and unlikely to be a secret.
void add_metric(StringMap& metrics, std::string_view name, std::string_view value);

// A step and its total place a sample on its curve; they are not curves themselves.
void take_step(Sample& sample);

}  // namespace trainledger
