#include "services/output/reader.h"

#include <algorithm>
#include "services/model/ranks.h"
#include "services/output/checkpoints.h"

namespace trainledger::output {
namespace {

constexpr size_t kLongestLine = size_t{64} << 10U;
constexpr size_t kMostProcesses = 64;
constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";

}  // namespace

OutputReader::OutputReader(const Rules& rules) : patterns_(rules.patterns), of_tensorboard_(rules.of_tensorboard) {
  if (rules.trial) filters_.emplace(*rules.trial);
}

std::vector<Sample> OutputReader::read(std::string_view output) {
  for (auto& [rank, process] : processes_) process.begin_batch();
  std::vector<Sample> samples;
  samples.reserve(std::min(last_batch_ + last_batch_ / 8, output.size()));
  read_lines(output, samples);
  last_batch_ = samples.size();
  return samples;
}

std::vector<Sample> OutputReader::read(const TimedLines& lines) {
  std::vector<Sample> samples = read("");
  for (const auto& [time, line] : lines) {
    size_t next = samples.size();
    for (read_lines(line, samples); next < samples.size(); ++next) {
      if (samples[next].time == 0) samples[next].time = time;
    }
  }
  return samples;
}

void OutputReader::read_lines(std::string_view output, std::vector<Sample>& samples) {
  const auto take_until = [](std::string_view& text, char end) {
    const std::string_view taken = text.substr(0, text.find(end));
    text.remove_prefix(std::min(taken.size() + 1, text.size()));
    return taken;
  };
  while (!output.empty()) {
    for (std::string_view line = take_until(output, '\n'); !line.empty();) {
      const std::string_view redraw = take_until(line, '\r');
      if (!redraw.empty()) read_line(plain_text(redraw.substr(0, kLongestLine), plain_), samples);
    }
  }
}

void OutputReader::limit_names(Sample& sample) {
  std::erase_if(sample.metrics, [&](const auto& metric) {
    if (exact_names_.size() < kMaxNames) exact_names_.insert(metric.first);
    return !exact_names_.contains(metric.first) && metric.first != "loss";
  });
}

void OutputReader::read_line(std::string_view line, std::vector<Sample>& samples) {
  if (line.starts_with(kByteOrderMark)) line.remove_prefix(kByteOrderMark.size());
  if (filters_) line = filters_->own_part(line);
  const std::optional<int64_t> rank = take_any_rank_mark(line);
  const size_t first = samples.size();
  const std::string_view trimmed = trim(line);
  const bool is_exact = of_tensorboard_ || (trimmed.starts_with('{') && contains(line, "\"reportId\""));
  std::optional<Sample> own = is_exact ? sample_from_json(trimmed) : patterns_.read(line);
  if (own) {
    if (own->report_id.empty()) limit_names(*own);
    samples.push_back(std::move(*own));
  } else if (!of_tensorboard_ && !trimmed.empty()) {
    const int64_t process =
        processes_.size() < kMostProcesses || processes_.contains(rank.value_or(-1)) ? rank.value_or(-1) : -1;
    processes_[process].read(line, scratch_, samples);
  }
  if (filters_ && (samples.size() == first || samples.back().report_id.empty())) {
    Sample found;
    if (samples.size() > first) {
      found = std::move(samples.back());
      samples.pop_back();
    }
    filters_->read(trimmed, std::move(found), samples);
  }
  if (auto checkpoint = is_exact ? std::nullopt : checkpoint_in(trimmed)) {
    const bool is_named = speaks_of_checkpoints(trimmed);
    if (is_named || !names_checkpoints_) samples.push_back(std::move(*checkpoint));
    names_checkpoints_ = names_checkpoints_ || is_named;
  }
  for (size_t i = first; i < samples.size(); ++i) samples[i].rank = rank;
}

void thin_samples(std::vector<Sample>& samples, std::string_view objective) {
  std::vector<Sample> kept;
  std::map<std::optional<int64_t>, Sample> newest;
  for (Sample& sample : samples) {
    if (!sample.report_id.empty() || !sample.checkpoint.empty() || sample.metrics.contains(std::string(objective))) {
      kept.push_back(std::move(sample));
      continue;
    }
    Sample& earlier = newest[sample.rank];
    while (!earlier.metrics.empty() && sample.metrics.size() < kMaxMetrics)
      sample.metrics.insert(earlier.metrics.extract(earlier.metrics.begin()));
    if (!sample.step) sample.step = earlier.step;
    earlier = std::move(sample);
  }
  for (auto& [rank, sample] : newest) kept.push_back(std::move(sample));
  samples = std::move(kept);
}

}  // namespace trainledger::output
