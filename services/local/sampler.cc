#include "services/local/sampler.h"

#include <fmt/core.h>
#include "services/local/output.h"

namespace trainledger::local {
namespace {

constexpr size_t kBatchBytes = size_t{64} << 10U;
constexpr int kBatchesAtOnce = 16;

// The bar that is drawn again below such a line gives its step, and may be only a moment away.
void hold_back_line_above_bar(OutputSlice& slice) {
  const std::string_view last = slice.bytes.ends_with('\n') ? last_lines(slice.bytes, 1) : "";
  if (!contains(last, "  \r")) return;
  slice.end -= std::ssize(last);
  slice.bytes.resize(slice.bytes.size() - last.size());
}

}  // namespace

// What a line means may depend on the first lines, and on those just before it.
void Sampler::start_reader(int64_t offset) {
  reader_.emplace(rules_);
  read_to_ = given_to_ = offset;
  const int64_t recent = std::max<int64_t>(offset - static_cast<int64_t>(output::kWarmUpBytes), 0);
  for (const auto& [from, to] :
       {std::pair(int64_t{0}, std::min<int64_t>(recent, output::kWarmUpBytes)), std::pair(recent, offset)}) {
    if (const OutputSlice slice = from < to ? read_output(directory_, from, to - from, true) : OutputSlice{};
        slice.end <= to)
      reader_->read(slice.bytes);
  }
}

Sampler::Taken Sampler::take(int64_t logged, bool finished, bool thinned) {
  if (logged >= kOutputSegmentBytes) drop_read_output(directory_, logged);
  if (!reader_ || logged != given_to_) start_reader(logged);
  SamplesRecorded body{.tensorboard = rules_.of_tensorboard};
  bool more = true;
  for (int batch = 0; batch < kBatchesAtOnce && more && (body.samples.empty() || thinned); ++batch) {
    OutputSlice slice = read_output(directory_, read_to_, kBatchBytes, finished);
    if (!finished && std::exchange(seen_to_, slice.end) != slice.end) hold_back_line_above_bar(slice);
    if (const int64_t lost = slice.end - std::ssize(slice.bytes) - read_to_; lost > 0)
      body.error = fmt::format("{} MiB of its output were dropped before they could be read", lost >> 20U);
    read_to_ = slice.end;
    more = slice.more;
    std::ranges::move(reader_->read(slice.bytes), std::back_inserter(body.samples));
    if (thinned) output::thin_samples(body.samples, rules_.trial ? rules_.trial->objective : "");
  }
  // Only what the log knows to be read is dropped, so the cursor is logged now and then without samples too.
  if (body.samples.empty() && body.error.empty() && read_to_ - logged < kOutputSegmentBytes) return {.more = more};
  body.cursor = std::to_string(given_to_ = read_to_);
  return {std::move(body), more};
}

}  // namespace trainledger::local
