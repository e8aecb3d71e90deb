#include "services/model/sample.h"

#include <fmt/core.h>
#include <re2/re2.h>

#include <algorithm>
#include <cmath>

#include "services/model/error.h"
#include "services/model/mask.h"
#include "services/model/objects.h"
#include "services/model/ranks.h"
#include "services/model/report_id.h"
#include "services/model/strings.h"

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

std::optional<double> finite_metric(const StringMap& metrics, std::initializer_list<const char*> spellings) {
  for (const char* name : spellings) {
    const auto found = metrics.find(name);
    const auto value = found == metrics.end() ? std::nullopt : parse_number(found->second);
    if (value && std::abs(*value) < 1e18) return value;
  }
  return std::nullopt;
}

std::optional<int64_t> step_in(const StringMap& metrics) {
  const auto step = finite_metric(metrics, {"step", "global_step"});
  return step && *step == std::floor(*step) ? std::optional(static_cast<int64_t>(*step)) : std::nullopt;
}

std::optional<int64_t> percentage_of(std::optional<double> done, std::optional<double> total) {
  if (!done || !total || *total <= 0) return std::nullopt;
  return static_cast<int64_t>(std::clamp(100 * *done / *total, 0.0, 100.0));
}

// By the words before its step, or because it has only an evaluation's metrics.
bool is_of_evaluation(const Sample& sample, std::string_view line) {
  static const RE2 kWord(
      R"((?i)(^|[^a-z])(eval|evaluat(e|ing|ion)|val|valid|validat(e|ing|ion)|test|testing)([^a-z]|$))");
  const auto has_word = [](std::string_view words) { return RE2::PartialMatch({words.data(), words.size()}, kWord); };
  const std::string_view lead = line.substr(0, std::min(line.find("step"), line.find('=')));
  if (!line.starts_with('{') && has_word(lead)) return true;
  const auto is_measured = [](const auto& metric) { return !contains(metric.first, "epoch"); };
  return std::ranges::any_of(sample.metrics, is_measured) &&
         std::ranges::all_of(sample.metrics,
                             [&](const auto& metric) { return !is_measured(metric) || has_word(metric.first); });
}

// A step and its total place a sample on its curve; they are not curves themselves.
void take_step(Sample& sample, std::string_view line = "") {
  sample.step = step_in(sample.metrics);
  if (!sample.percentage) {
    const auto steps = finite_metric(sample.metrics, {"total_steps", "max_steps"});
    const auto epochs = finite_metric(sample.metrics, {"total_epochs"});
    if (const auto done = percentage_of(finite_metric(sample.metrics, {"epoch"}), epochs)) {
      sample.percentage = done;
      sample.total_epochs = static_cast<int64_t>(std::ceil(*epochs));
      sample.metrics.erase("total_epochs");
    }
    if (const auto done = percentage_of(sample.step, steps)) {
      sample.percentage = done;
      sample.total_steps = static_cast<int64_t>(std::ceil(*steps));
    }
  }
  if (!sample.step) return;
  for (const char* name : {"step", "global_step", "total_steps", "max_steps"}) sample.metrics.erase(name);
  sample.evaluation = is_of_evaluation(sample, line);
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

bool names_a_loss(std::string_view name) {
  static const RE2 kLoss("(?i)^loss([^a-z]|$)|[^a-z]loss$");
  return RE2::PartialMatch({name.data(), name.size()}, kLoss);
}

void add_metric(StringMap& metrics, std::string_view name, std::string_view value) {
  if (name.empty() || name.size() > kMaxMetricTextBytes || value.size() > kMaxMetricTextBytes) return;
  if (!parse_number(value) || (!contains(value, ".") && looks_secret(name))) return;
  if (metrics.size() >= kMaxMetrics && !metrics.contains(std::string(name))) {
    const auto matters = [](std::string_view one) {
      return names_a_loss(one) || one.ends_with("step") || one.ends_with("steps") || contains(one, "epoch");
    };
    const auto lesser =
        !matters(name) ? metrics.end() : std::ranges::find_if_not(metrics, matters, &StringMap::value_type::first);
    if (lesser == metrics.end()) return;
    metrics.erase(lesser);
  }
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
