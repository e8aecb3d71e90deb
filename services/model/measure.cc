#include "services/model/measure.h"

#include <re2/re2.h>

#include <algorithm>
#include <cmath>
#include <set>

#include "services/model/objects.h"
#include "services/model/ranks.h"
#include "services/model/strings.h"

namespace trainledger {
namespace {

// A filter's own idea of a number is often too narrow: it stops short in 5.e-3, and finds nothing in '3.4' or nan.
std::string value_at(std::string_view captured, std::string_view line) {
  static const RE2 kNumber(
      R"(["']?([+-]?(?:(?:\d+\.\d*[Ee][+-]?\d+|\d*\.?\d+(?:[Ee][+-]?\d+)?)|(?i:nan|inf(?:inity)?)\b)))");
  if (captured.data() == nullptr) return "";
  line.remove_prefix(static_cast<size_t>(captured.data() - line.data()));
  re2::StringPiece rest(line.data(), line.size());
  std::string whole;
  return RE2::Consume(&rest, kNumber, &whole) && whole.size() <= kMaxMetricTextBytes ? whole : "";
}

Millis time_in(std::string_view line, Sample& sample) {
  static const RE2 kJsonTime(R"re("timestamp"\s*:\s*"([^"]+)")re");
  constexpr double kLatest = 1e11;
  if (!line.starts_with('{')) return parse_time(line.substr(0, line.find(' '))).value_or(0);
  if (const auto epoch = sample.metrics.extract("timestamp")) {
    const double seconds = finite_number(epoch.mapped()).value_or(0);
    return seconds > 0 && seconds < kLatest ? std::llround(seconds * kSecond) : 0;
  }
  std::string written;
  return RE2::PartialMatch({line.data(), line.size()}, kJsonTime, &written) ? parse_time(written).value_or(0) : 0;
}

int64_t next_mark(const MeasureRule& rule, const std::vector<Mark>& marks) {
  if (marks.empty()) return rule.first_mark;
  const double grown = std::clamp(static_cast<double>(marks.back().at) * rule.mark_factor, 0.0, 1e18);
  return std::max<int64_t>(marks.back().at + 1, std::llround(grown));
}

}  // namespace

std::optional<double> finite_number(std::string_view input) {
  const auto number = parse_number(input);
  return number && std::isfinite(*number) ? number : std::nullopt;
}

std::string filter_fault(const std::string& pattern) {
  const RE2 filter(pattern, RE2::Quiet);
  if (!filter.ok()) return "is not a regular expression: " + shorten(filter.error(), 100);
  return filter.NumberOfCapturingGroups() < 2 ? "needs two groups: the metric's name and its value" : "";
}

std::string_view non_finite_word(std::string_view value) {
  const double number = parse_number(value).value_or(0);
  return std::isnan(number) ? "NaN" : std::isinf(number) ? "infinite" : "";
}

void Measurement::add(const MeasureRule& rule, const Sample& sample, bool overtaken) {
  const bool repeats =
      std::ranges::any_of(sample.metrics, [&](const auto& metric) { return epoch_names.contains(metric.first); });
  if (repeats || (sample.step && epoch_step && sample.step != epoch_step)) {
    epoch_names.clear();
    epoch_step.reset();
    epoch_has_min = epoch_has_max = false;
  }
  if (sample.step) epoch_step = sample.step;
  for (const auto& [name, value] : sample.metrics) {
    const bool is_objective = name == rule.objective;
    if (ranges.size() >= kMaxMetrics && !is_objective && !ranges.contains(name) &&
        std::ranges::count(rule.metrics, name) == 0)
      continue;
    epoch_names.insert(name);
    Range& range = ranges[name];
    if (!overtaken || range.latest.empty()) range.latest = value;
    const auto number = finite_number(value);
    if (number && (range.min.empty() || number < finite_number(range.min))) {
      range.min = value;
      epoch_has_min = epoch_has_min || is_objective;
    }
    if (number && (range.max.empty() || number > finite_number(range.max))) {
      range.max = value;
      epoch_has_max = epoch_has_max || is_objective;
    }
  }
  for (const auto& [open, values] : {std::pair(epoch_has_min, &at_min), std::pair(epoch_has_max, &at_max)}) {
    if (!open) continue;
    for (const auto& [name, range] : ranges) {
      const auto given = sample.metrics.find(name);
      (*values)[name] = given != sample.metrics.end() ? given->second : range.latest;
    }
  }

  if (!sample.metrics.contains(rule.objective)) return;
  const Range& range = ranges.at(rule.objective);
  const auto value = finite_number(sample.metrics.at(rule.objective));
  ++reports;
  if (value) {
    const auto count = static_cast<double>(++finite_reports);
    mean = mean - mean / count + *value / count;  // In this order it cannot overflow.
  }
  const int64_t reached = rule.in_steps ? sample.step.value_or(reports) : reports;
  while (rule.first_mark > 0 && marks.size() < kMaxMarks) {
    const int64_t at = next_mark(rule, marks);
    if (at > reached || (rule.marks_below != 0 && at >= rule.marks_below)) break;
    marks.push_back({at, value, finite_number(rule.maximize ? range.max : range.min),
                     finite_reports > 0 ? std::optional(mean) : std::nullopt});
  }
}

OutputReader::OutputReader(const std::optional<MeasureRule>& rule) {
  static const auto kDefaultFilter = std::make_shared<const RE2>(R"(([\w|-]+)\s*=\s*())");
  if (!rule) return;
  of_sidecar_ = rule->adopted;
  declared_ = rule->metrics;
  declared_.push_back(rule->objective);
  for (const auto& pattern : rule->filters) {
    auto filter = std::make_shared<const RE2>(pattern, RE2::Quiet);
    if (filter->NumberOfCapturingGroups() >= 2) filters_.push_back(std::move(filter));
  }
  custom_ = !filters_.empty();
  if (custom_) return;

  // The default filter cannot find a name such as recall@[k=5] or val/loss.
  static const RE2 kPlainName(R"([\w|-]+)");
  std::vector<std::string> odd_names;
  for (const auto& name : declared_) {
    if (!RE2::FullMatch(name, kPlainName)) odd_names.push_back(RE2::QuoteMeta(name));
  }
  if (!odd_names.empty()) {
    filters_.push_back(
        std::make_shared<const RE2>(R"((?:^|[^\w/.-])()" + join(odd_names, "|") + R"()\s*=\s*())", RE2::Quiet));
  }
  filters_.push_back(kDefaultFilter);
}

std::vector<Sample> OutputReader::read(std::string_view output) const {
  if (declared_.empty()) return samples_from_output(output);
  std::vector<Sample> samples;
  for (const auto line : split(output, '\n')) {
    for (const auto part : split(line, '\r')) read_line(trim(without_colours(part)), samples);
  }
  return samples;
}

void OutputReader::read_line(std::string_view line, std::vector<Sample>& samples) const {
  static const RE2 kLogPrefix(R"([IWEF]\d{4} [\d:.]+ +\d+ [\w.]+:\d+\] )");
  if (re2::StringPiece rest(line.data(), line.size()); of_sidecar_ && RE2::Consume(&rest, kLogPrefix))
    line = {rest.data(), rest.size()};
  Sample sample = sample_from_line(line).value_or(Sample{});
  sample.rank = take_rank_mark(line);
  sample.time = time_in(line, sample);
  if (!sample.report_id.empty()) return samples.push_back(std::move(sample));
  if (custom_) {
    for (const auto& name : declared_) sample.metrics.erase(name);
  }
  const size_t first = samples.size();
  Json undeclared = Json::object();
  std::set<std::string> matched;
  std::set<const char*> places;  // Two filters may find the same value.
  for (const auto& filter : filters_) {
    re2::StringPiece rest(line.data(), line.size()), group, captured;
    for (size_t left = SIZE_MAX; rest.size() < left;) {
      left = rest.size();
      if (!RE2::FindAndConsume(&rest, *filter, &group, &captured)) break;
      const std::string name(trim({group.data(), group.size()}));
      const std::string value = value_at({captured.data(), captured.size()}, line);
      if (value.empty() || name.empty() || name.size() > kMaxMetricTextBytes || !places.insert(captured.data()).second)
        continue;
      if (std::ranges::count(declared_, name) == 0) {
        if (custom_) undeclared[name] = value;
        continue;
      }
      // Every match counts, so a name that comes again begins another sample.
      if (!matched.insert(name).second) {
        samples.push_back(sample);
        sample.metrics.clear();
        matched = {name};
      }
      sample.metrics[name] = value;
    }
  }
  // The other matches mean what they would in a line of JSON, where a step places the sample.
  if (const auto rest = undeclared.empty() ? std::nullopt : sample_from_line(dump(undeclared))) {
    for (const auto& [name, value] : rest->metrics) add_metric(sample.metrics, name, value);
    if (rest->step) sample.step = rest->step;
    if (rest->percentage) {
      sample.percentage = rest->percentage;
      sample.total_steps = rest->total_steps;
      sample.total_epochs = rest->total_epochs;
    }
    for (size_t i = first; i < samples.size(); ++i) samples[i].step = sample.step;
  }
  if (!sample.metrics.empty() || sample.step) samples.push_back(std::move(sample));
}

}  // namespace trainledger
