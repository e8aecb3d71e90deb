#include "services/model/sample.h"

#include <re2/re2.h>

#include <algorithm>
#include <cmath>

#include "services/model/mask.h"
#include "services/model/percentage.h"
#include "services/model/strings.h"

namespace trainledger {
namespace {

std::optional<double> finite_metric(const StringMap& metrics, std::initializer_list<const char*> spellings) {
  for (const char* name : spellings) {
    const auto found = metrics.find(name);
    const auto value = found == metrics.end() ? std::nullopt : parse_number(found->second);
    if (value && std::abs(*value) < 1e18) return value;
  }
  return std::nullopt;
}

std::optional<int64_t> step_in(const StringMap& metrics) {
  const auto step = finite_metric(metrics, {"step", "global_step", "current_step"});
  return step && *step == std::floor(*step) ? std::optional(static_cast<int64_t>(*step)) : std::nullopt;
}

std::optional<int64_t> known_percentage(std::optional<double> done, std::optional<double> total) {
  if (!done || !total || *total <= 0) return std::nullopt;
  return percentage_of(*done, *total);
}

bool is_of_evaluation(const Sample& sample) {
  static const RE2 kWord(
      R"((?i)(^|[^a-z])(eval|evaluat(e|ing|ion)|val|valid|validat(e|ing|ion)|test|testing)([^a-z]|$))");
  const auto has_word = [](std::string_view words) { return RE2::PartialMatch({words.data(), words.size()}, kWord); };
  const auto is_measured = [](const auto& metric) { return !contains(metric.first, "epoch"); };
  return std::ranges::any_of(sample.metrics, is_measured) &&
         std::ranges::all_of(sample.metrics,
                             [&](const auto& metric) { return !is_measured(metric) || has_word(metric.first); });
}

}  // namespace

bool is_checkpoint_path(std::string_view path) {
  static const RE2 kText(R"([^\pC]+)");
  return path.size() <= kMaxCheckpointBytes && RE2::FullMatch({path.data(), path.size()}, kText) &&
         mask_text(std::string(path)) == path;
}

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

void take_step(Sample& sample) {
  sample.step = step_in(sample.metrics);
  if (!sample.percentage) {
    const auto steps = finite_metric(sample.metrics, {"total_steps", "max_steps"});
    const auto epochs = finite_metric(sample.metrics, {"total_epochs"});
    if (const auto done = known_percentage(finite_metric(sample.metrics, {"epoch"}), epochs)) {
      sample.percentage = done;
      sample.total_epochs = static_cast<int64_t>(std::ceil(*epochs));
      sample.metrics.erase("total_epochs");
    }
    if (const auto done = known_percentage(sample.step, steps)) {
      sample.percentage = done;
      sample.total_steps = static_cast<int64_t>(std::ceil(*steps));
    }
  }
  if (!sample.step) return;
  for (const char* name : {"step", "global_step", "current_step", "total_steps", "max_steps"})
    sample.metrics.erase(name);
  sample.evaluation = is_of_evaluation(sample);
}

}  // namespace trainledger
