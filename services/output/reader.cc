#include "services/output/reader.h"

#include <re2/re2.h>
#include <cmath>
#include "services/json/json.h"
#include "services/json/utf8.h"
#include "services/model/ranks.h"
#include "services/model/report_id.h"

namespace trainledger {
namespace {

void read_json_line(std::string_view line, Sample& sample) {
  // Python writes these bare, though JSON has no such words.
  static const RE2 kNotFinite(R"((:\s*)(NaN|-?Infinity)(\s*[,}]))");
  std::string quoted(line);
  RE2::GlobalReplace(&quoted, kNotFinite, R"(\1"\2"\3)");
  const Json object = Json::parse(quoted, nullptr, /*allow_exceptions=*/false);
  if (!object.is_object()) return;
  for (const auto& item : object.items()) {
    add_metric(sample.metrics, item.key(), item.value().is_number() ? item.value().dump() : text(item.value()));
  }
  if (const std::string& id = text(field(object, "reportId")); parse_report_id(id)) sample.report_id = id;
}

StringMap read_words(std::string_view line) {
  static const RE2 kPair(R"((?:^|[\s,;|(\[{])([A-Za-z_][\w./@-]*) ?= ?([\w.+-]+(?:/\d+)?))");
  StringMap metrics;
  re2::StringPiece rest(line.data(), line.size());
  std::string name, value;
  while (RE2::FindAndConsume(&rest, kPair, &name, &value)) {
    if (const size_t slash = value.find('/'); slash != std::string::npos && (name == "step" || name == "epoch")) {
      add_metric(metrics, "total_" + name + "s", value.substr(slash + 1));
      value.resize(slash);
    }
    if (value.ends_with('.')) value.pop_back();  // The end of a sentence.
    add_metric(metrics, name, value);
  }
  return metrics;
}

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

}  // namespace

std::string without_colours(std::string_view line) {
  static const RE2 kColour(R"(\x1b\[[\d;]*[A-Za-z])");
  std::string plain = to_utf8(line);
  if (contains(plain, "\x1b")) RE2::GlobalReplace(&plain, kColour, "");
  return plain;
}

std::optional<Sample> sample_from_line(std::string_view line) {
  const std::string plain = without_colours(line);
  line = trim(plain);
  Sample sample{.rank = take_rank_mark(line)};
  if (line.starts_with('{') && line.ends_with('}')) read_json_line(line, sample);
  if (sample.metrics.empty() && contains(line, "=")) sample.metrics = read_words(line);
  if (sample.metrics.empty()) return std::nullopt;
  take_step(sample, line);
  return sample;
}

std::vector<Sample> samples_from_output(std::string_view output) {
  std::vector<Sample> samples;
  for (const auto line : split(output, '\n')) {
    for (const auto part : split(line, '\r')) {
      if (auto sample = sample_from_line(part)) samples.push_back(std::move(*sample));
    }
  }
  return samples;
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
