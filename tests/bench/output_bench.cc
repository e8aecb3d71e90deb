#include <fmt/core.h>
#include <algorithm>
#include "services/output/reader.h"
#include "tests/bench/compare.h"

namespace trainledger::test {
namespace {

constexpr size_t kOutputBytes = size_t{16} << 20U;
constexpr size_t kBatchBytes = size_t{64} << 10U;

// In each, {0} is the step and {1} a value.
constexpr std::array<std::pair<const char*, const char*>, 6> kForms = {{
    {"pairs", "step={0} loss={1:.4f} lr=3.0e-04\n"},
    {"logger",
     "2026-03-04 21:00:14,551 - trainer - INFO - Epoch [1/2], Step [{0}/900000], Loss: {1:.4f}, Acc: 38.28%\n"},
    {"dictionary",
     "\r 25%|██▌       | {0}/900000 [00:12<00:35,  1.20s/it]\r{{'loss': {1:.4f}, 'grad_norm': {1}, 'learning_rate': "
     "3.875e-05, 'epoch': 0.25}}\n"},
    {"bar",
     "\rEpoch 1:  50%|█████     | {0}/900000 [00:02<00:02, 41.67it/s, v_num=3, train_loss={1:.3f}, val_loss=0.774]"},
    {"columns",
     " [2026-03-04 11:00:14] iteration {0:8}/  900000 | elapsed time per iteration (ms): 702.4 | learning rate: "
     "1.500000E-05 | global batch size:    64 | lm loss: {1:.6E} | grad norm: 5.118 |\n"},
    {"prose", "INFO:data.loader:Opened the shard /data/train/part-{0}.parquet and found nothing wrong with it\n"},
}};

std::string output_of(const char* form) {
  std::string lines;
  for (int64_t step = 1; lines.size() < kOutputBytes; ++step)
    lines += fmt::format(fmt::runtime(form), step, 1 + static_cast<double>(step % 997) / 331);
  return lines;
}

void read_in_batches(std::string_view rest) {
  for (output::OutputReader reader; !rest.empty();) {
    const size_t whole = rest.substr(0, kBatchBytes).find_last_of("\r\n") + 1;
    const std::string_view batch = rest.substr(0, whole == 0 ? kBatchBytes : whole);
    benchmark::DoNotOptimize(reader.read(batch));
    rest.remove_prefix(batch.size());
  }
}

void read_output(benchmark::State& state) {
  const auto& [name, form] = kForms.at(state.range(0));
  const std::string lines = output_of(form);
  for ([[maybe_unused]] auto iteration : state) read_in_batches(lines);
  state.SetLabel(name);
  state.SetBytesProcessed(state.iterations() * std::ssize(lines));
}
BENCHMARK(read_output)->DenseRange(0, kForms.size() - 1)->Unit(benchmark::kMillisecond);

// The time for a byte in lines of 64 KiB, against that in lines of 1 KiB, for the worst of some awkward texts.
void read_long_lines(benchmark::State& state) {
  double worst = 0;
  for ([[maybe_unused]] auto iteration : state) {
    for (const std::string_view unit :
         {"a", "1", "a ", "1,", "a=1 ", "'", "(", "[1", "1%|", "a:", "1/ ", "a=a(", "\x1b[", "a-", "loss  ", "█"}) {
      const auto seconds = [&](size_t length) {
        std::string line, lines;
        while (line.size() + unit.size() < length) line += unit;
        while (lines.size() < kOutputBytes / 16) lines += line + "\n";
        return seconds_for([&] { read_in_batches(lines); });
      };
      worst = std::max(worst, seconds(kBatchBytes) / seconds(1024));
    }
  }
  state.counters["ratio"] = worst;
}
BENCHMARK(read_long_lines)->Iterations(1)->Unit(benchmark::kMillisecond);

}  // namespace
}  // namespace trainledger::test
