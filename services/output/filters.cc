#include "services/output/filters.h"

#include <re2/re2.h>
#include <cmath>
#include "services/json/json.h"
#include "services/json/utf8.h"
#include "services/model/patterns.h"
#include "services/model/report_id.h"

namespace trainledger::output {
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

Millis time_in(std::string_view line) {
  static const RE2 kJsonTime(R"re("timestamp"\s*:\s*"?([^",}\s]+))re");
  constexpr double kLatest = 1e11;
  if (!line.starts_with('{')) return parse_time(line.substr(0, line.find(' '))).value_or(0);
  std::string written;
  if (!RE2::PartialMatch({line.data(), line.size()}, kJsonTime, &written)) return 0;
  const double seconds = finite_number(written).value_or(0);
  return seconds > 0 && seconds < kLatest ? std::llround(seconds * kSecond) : parse_time(written).value_or(0);
}

}  // namespace

std::optional<Sample> sample_from_json(std::string_view line) {
  // Python writes these bare, though JSON has no such words.
  static const RE2 kNotFinite(R"((:\s*)(NaN|-?Infinity)(\s*[,}]))");
  std::string quoted(line);
  RE2::GlobalReplace(&quoted, kNotFinite, R"(\1"\2"\3)");
  const Json object = Json::parse(quoted, nullptr, /*allow_exceptions=*/false);
  if (!object.is_object()) return std::nullopt;
  Sample sample;
  for (const auto& item : object.items()) {
    if (item.key() == "timestamp" || item.key() == "reportedCheckpoint") continue;
    add_metric(sample.metrics, item.key(), item.value().is_number() ? item.value().dump() : text(item.value()));
  }
  if (const std::string& id = text(field(object, "reportId")); parse_report_id(id)) sample.report_id = id;
  if (const std::string& path = text(field(object, "reportedCheckpoint"));
      !sample.report_id.empty() && is_checkpoint_path(path))
    sample.checkpoint = path;
  if (sample.metrics.empty() && sample.checkpoint.empty()) return std::nullopt;
  sample.time = time_in(line);
  take_step(sample);
  return sample;
}

TrialFilters::TrialFilters(const MeasureRule& rule) : declared_(rule.metrics), of_sidecar_(rule.adopted) {
  static const auto kDefaultFilter = std::make_shared<const RE2>(R"(([\w|-]+)\s*=\s*())");
  declared_.push_back(rule.objective);
  for (const auto& pattern : rule.filters) {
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

std::string_view TrialFilters::own_part(std::string_view line) const {
  static const RE2 kLogPrefix(R"([IWEF]\d{4} [\d:.]+ +\d+ [\w.]+:\d+\] )");
  re2::StringPiece rest(line.data(), line.size());
  return of_sidecar_ && RE2::Consume(&rest, kLogPrefix) ? std::string_view(rest.data(), rest.size()) : line;
}

void TrialFilters::read(std::string_view line, Sample sample, std::vector<Sample>& samples) const {
  sample.time = time_in(line);
  for (const auto& name : declared_) {
    if (auto setting = sample.settings.extract(name)) sample.metrics.insert(std::move(setting));
    if (custom_) sample.metrics.erase(name);
  }
  if (!custom_ && line.starts_with("{\"")) {
    for (const auto& [name, value] : sample_from_json(line).value_or(Sample{}).metrics) {
      if (std::ranges::count(declared_, name) > 0) sample.metrics[name] = value;
    }
  } else {
    sample.inferred = sample.metrics.contains(declared_.back());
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
      const std::string name = to_utf8(trim({group.data(), group.size()}));
      const std::string value = value_at({captured.data(), captured.size()}, line);
      if (value.empty() || name.empty() || name.size() > kMaxMetricTextBytes || !places.insert(captured.data()).second)
        continue;
      if (std::ranges::count(declared_, name) == 0) {
        if (custom_) undeclared[name] = value;
        continue;
      }
      if (name == declared_.back()) sample.inferred = false;
      // Every match counts, so a name that comes again begins another sample.
      if (!matched.insert(name).second) {
        samples.push_back(sample);
        sample.metrics.clear();
        matched = {name};
      }
      sample.metrics[name] = value;
      sample.settings.erase(name);
    }
  }
  // The other matches mean what they would in a line of JSON, where a step places the sample.
  if (const auto rest = undeclared.empty() ? std::nullopt : sample_from_json(dump(undeclared))) {
    for (const auto& [name, value] : rest->metrics) add_metric(sample.metrics, name, value);
    if (rest->step) sample.step = rest->step;
    if (rest->percentage) {
      sample.percentage = rest->percentage;
      sample.total_steps = rest->total_steps;
      sample.total_epochs = rest->total_epochs;
    }
    for (size_t i = first; i < samples.size(); ++i) samples[i].step = sample.step;
  }
  if (!sample.metrics.empty() || !sample.settings.empty() || sample.step) samples.push_back(std::move(sample));
}

JobPatterns::JobPatterns(std::string_view patterns) {
  for (const std::string_view pattern : metric_patterns_in(patterns)) {
    if (patterns_.size() < kMaxMetricPatterns && fault_of_metric_pattern(pattern).empty())
      patterns_.push_back(std::make_shared<const RE2>(std::string(pattern), RE2::Quiet));
  }
}

std::optional<Sample> JobPatterns::read(std::string_view line) const {
  if (patterns_.empty()) return std::nullopt;
  Sample sample;
  const re2::StringPiece whole(line.data(), line.size());
  for (const auto& pattern : patterns_) {
    std::vector<re2::StringPiece> groups(pattern->NumberOfCapturingGroups() + 1);
    const auto add = [&](std::string_view name, re2::StringPiece value) {
      add_metric(sample.metrics, to_utf8(trim(name)), value_at({value.data(), value.size()}, line));
    };
    for (size_t from = 0, matches = 0;
         from < line.size() && matches < kMaxMetrics &&
         pattern->Match(whole, from, line.size(), RE2::UNANCHORED, groups.data(), static_cast<int>(groups.size()));
         ++matches) {
      from = std::max<size_t>(groups[0].data() + groups[0].size() - line.data(), from + 1);
      if (pattern->NamedCapturingGroups().empty()) add({groups[1].data(), groups[1].size()}, groups[2]);
      for (const auto& [name, index] : pattern->NamedCapturingGroups()) add(name, groups[index]);
    }
  }
  if (sample.metrics.empty()) return std::nullopt;
  take_step(sample);
  return sample;
}

}  // namespace trainledger::output
