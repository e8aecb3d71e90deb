#include "services/output/collected.h"

#include <re2/re2.h>
#include <algorithm>
#include "services/json/json.h"
#include "services/model/time.h"
#include "services/output/protobuf.h"

namespace trainledger::output {

std::vector<Sample> katib_samples(std::string_view message, uint64_t id) {
  enum { kMetricLog = 1, kTime = 1, kMetric = 2, kName = 1, kValue = 2 };
  std::vector<Sample> samples;
  std::string_view log = protobuf::field_of(message, id).bytes;
  while (const auto entry = protobuf::take_field(log)) {
    const std::string_view metric = protobuf::field_of(entry->bytes, kMetric).bytes;
    const std::string name(protobuf::field_of(metric, kName).bytes);
    const std::string_view value = trim(protobuf::field_of(metric, kValue).bytes);
    if (entry->id != kMetricLog || name.empty() || name.size() > kMaxMetricTextBytes ||
        value.size() > kMaxMetricTextBytes || !parse_number(value))
      continue;
    const Millis time = parse_time(protobuf::field_of(entry->bytes, kTime).bytes).value_or(0);
    if (samples.empty() || samples.back().time != time || samples.back().metrics.contains(name) ||
        samples.back().metrics.size() >= kMaxMetrics)
      samples.emplace_back().time = time;
    samples.back().metrics[name] = value;
  }
  return samples;
}

std::string katib_report_lines(std::string_view request) {
  constexpr uint64_t kObservationLog = 2;
  std::string lines;
  for (const Sample& sample : katib_samples(request, kObservationLog)) lines += dump(sample.metrics) + "\n";
  return lines;
}

std::string ScrapedMetrics::read(std::string_view page) {
  static const RE2 kSample(R"(([\w:]+)(?:\{.*\})?\s+(\S+)(?:\s+\S+)?)", RE2::Latin1);
  StringMap values;
  for (const std::string_view line : split(page, '\n')) {
    std::string name, value;
    if (!RE2::FullMatch(std::string(trim(line)), kSample, &name, &value) || std::ranges::count(wanted_, name) == 0)
      continue;
    // A gauge is 0 until it is first set.
    if (const auto number = parse_number(value); number && (*number != 0 || values_.contains(name)))
      values.emplace(name, value);
  }
  if (values.empty() || values == values_) return "";
  values_ = std::move(values);
  return dump(values_) + "\n";
}

}  // namespace trainledger::output
