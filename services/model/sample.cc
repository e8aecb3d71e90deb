#include "services/model/sample.h"

#include <fmt/core.h>
#include <re2/re2.h>

#include <algorithm>
#include <cmath>

#include "services/model/error.h"
#include "services/model/mask.h"
#include "services/model/objects.h"
#include "services/model/strings.h"

namespace trainledger {
namespace {

StringMap read_json_line(std::string_view line) {
  // Python writes these bare, though JSON has no such words.
  static const RE2 kNotFinite(R"((:\s*)(NaN|-?Infinity)(\s*[,}]))");
  std::string quoted(line);
  RE2::GlobalReplace(&quoted, kNotFinite, R"(\1"\2"\3)");
  StringMap metrics;
  const Json object = Json::parse(quoted, nullptr, /*allow_exceptions=*/false);
  if (!object.is_object()) return metrics;
  for (const auto& item : object.items()) {
    add_metric(metrics, item.key(), item.value().is_number() ? item.value().dump() : text(item.value()));
  }
  return metrics;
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

std::optional<double> finite_metric(const StringMap& metrics, std::initializer_list<const char*> spellings) {
  for (const char* name : spellings) {
    const auto found = metrics.find(name);
    const auto value = found == metrics.end() ? std::nullopt : parse_number(found->second);
    if (value && std::abs(*value) < 1e18) return value;
  }
  return std::nullopt;
}

std::optional<int64_t> step_of(const StringMap& metrics) {
  const auto step = finite_metric(metrics, {"step", "global_step"});
  return step && *step == std::floor(*step) ? std::optional(static_cast<int64_t>(*step)) : std::nullopt;
}

std::optional<int64_t> percentage_of(std::optional<double> done, std::optional<double> total) {
  if (!done || !total || *total <= 0) return std::nullopt;
  return static_cast<int64_t>(std::clamp(100 * *done / *total, 0.0, 100.0));
}

// A step and its total place a sample on its curve; they are not curves themselves.
void take_step(Sample& sample) {
  sample.step = step_of(sample.metrics);
  if (!sample.percentage)
    sample.percentage = percentage_of(sample.step, finite_metric(sample.metrics, {"total_steps", "max_steps"}));
  if (!sample.percentage) {
    sample.percentage =
        percentage_of(finite_metric(sample.metrics, {"epoch"}), finite_metric(sample.metrics, {"total_epochs"}));
    if (sample.percentage) sample.metrics.erase("total_epochs");
  }
  if (!sample.step) return;
  for (const char* name : {"step", "global_step", "total_steps", "max_steps"}) sample.metrics.erase(name);
}

std::optional<int64_t> read_bounded(const Json& status, const char* key, int64_t maximum, FieldErrors& errors) {
  const Json& value = field(status, key);
  if (value.is_null()) return std::nullopt;
  const double rounded = value.is_number() ? std::round(value.get<double>()) : -1;
  if (rounded >= 0 && rounded <= static_cast<double>(maximum)) return static_cast<int64_t>(rounded);
  errors.push_back({fmt::format("trainerStatus.{}", key), fmt::format("must be a number from 0 to {}", maximum)});
  return std::nullopt;
}

size_t count_characters(std::string_view utf8) {
  return std::ranges::count_if(utf8, [](unsigned char c) { return (c & 0xC0U) != 0x80U; });
}

}  // namespace

void add_metric(StringMap& metrics, std::string_view name, std::string_view value) {
  if (name.empty() || name.size() > kMaxMetricTextBytes || value.size() > kMaxMetricTextBytes) return;
  if (metrics.size() >= kMaxMetrics || !parse_number(value)) return;
  if (!contains(value, ".") && looks_secret(name)) return;
  metrics[std::string(name)] = value;
}

std::string without_colours(std::string_view line) {
  static const RE2 kColour(R"(\x1b\[[\d;]*[A-Za-z])");
  std::string plain = to_utf8(line);
  if (contains(plain, "\x1b")) RE2::GlobalReplace(&plain, kColour, "");
  return plain;
}

std::optional<Sample> sample_from_line(std::string_view line) {
  const std::string plain = without_colours(line);
  line = trim(plain);
  Sample sample;
  if (line.starts_with('{') && line.ends_with('}')) sample.metrics = read_json_line(line);
  if (sample.metrics.empty() && contains(line, "=")) sample.metrics = read_words(line);
  if (sample.metrics.empty()) return std::nullopt;

  take_step(sample);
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

Sample sample_from_report(const Json& trainer_status) {
  if (!trainer_status.is_object()) throw Error(FieldErrors{{"trainerStatus", "must be an object"}});
  FieldErrors errors;
  Sample sample{.time = time_of(field(trainer_status, "lastUpdatedTime")),
                .percentage = read_bounded(trainer_status, "progressPercentage", 100, errors),
                .remaining_seconds = read_bounded(trainer_status, "estimatedRemainingSeconds", INT32_MAX, errors)};
  if (sample.time <= 0) errors.push_back({"trainerStatus.lastUpdatedTime", "is required, as a time in RFC 3339"});

  const Json& metrics = field(trainer_status, "metrics");
  if (!metrics.is_null() && (!metrics.is_array() || metrics.size() > kMaxMetrics)) {
    errors.push_back({"trainerStatus.metrics", fmt::format("must be a list of at most {} metrics", kMaxMetrics)});
    throw Error(errors);
  }
  for (size_t i = 0; i < metrics.size(); ++i) {
    for (const char* part : {"name", "value"}) {
      const size_t length = count_characters(text(field(metrics[i], part)));
      if (length == 0 || length > kMaxMetricTextBytes) {
        errors.push_back({fmt::format("trainerStatus.metrics[{}].{}", i, part),
                          fmt::format("must be a string of 1 to {} characters", kMaxMetricTextBytes)});
      }
    }
    sample.metrics[text(field(metrics[i], "name"))] = text(field(metrics[i], "value"));
  }
  if (!errors.empty()) throw Error(errors);
  take_step(sample);
  return sample;
}

}  // namespace trainledger
