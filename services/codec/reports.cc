#include <fmt/core.h>
#include <cmath>
#include "services/codec/object_reader.h"
#include "services/codec/objects.h"
#include "services/model/error.h"

namespace trainledger::codec {
namespace {

std::optional<int64_t> read_bounded(simdjson::dom::object status, const char* key, int64_t maximum,
                                    FieldErrors& errors) {
  Element value;
  if (status[key].get(value) != simdjson::SUCCESS || value.is_null()) return std::nullopt;
  const double rounded = value.is_number() ? std::round(double(value)) : -1;
  if (rounded >= 0 && rounded <= static_cast<double>(maximum)) return static_cast<int64_t>(rounded);
  errors.push_back({fmt::format("trainerStatus.{}", key), fmt::format("must be a number from 0 to {}", maximum)});
  return std::nullopt;
}

size_t count_characters(std::string_view utf8) {
  return std::ranges::count_if(utf8, [](unsigned char c) { return (c & 0xC0U) != 0x80U; });
}

void read_metrics(Element given, StringMap& metrics, FieldErrors& errors) {
  if (!given.is_array() || simdjson::dom::array(given).size() > kMaxMetrics)
    return errors.push_back(
        {"trainerStatus.metrics", fmt::format("must be a list of at most {} metrics", kMaxMetrics)});
  std::vector<NamedValue> listed;
  read_loosely(given, listed);
  for (size_t i = 0; i < listed.size(); ++i) {
    NamedValue::fields(listed[i], [&](const char* part, const std::string& written, Spelling /*spelling*/) {
      if (const size_t length = count_characters(written); length == 0 || length > kMaxMetricTextBytes) {
        errors.push_back({fmt::format("trainerStatus.metrics[{}].{}", i, part),
                          fmt::format("must be a string of 1 to {} characters", kMaxMetricTextBytes)});
      }
    });
    metrics[listed[i].name] = std::move(listed[i].value);
  }
}

}  // namespace

Sample sample_from_report(const JsonText& trainer_status) {
  Sample sample;
  FieldErrors errors;
  const auto read_report = [&](Element root) {
    if (!root.is_object()) return errors.push_back({"trainerStatus", "must be an object"});
    const simdjson::dom::object status(root);
    sample.percentage = read_bounded(status, "progressPercentage", 100, errors);
    sample.remaining_seconds = read_bounded(status, "estimatedRemainingSeconds", INT32_MAX, errors);
    LooseFieldReader{status}("lastUpdatedTime", sample.time, Spelling::kTime);
    if (sample.time <= 0) errors.push_back({"trainerStatus.lastUpdatedTime", "is required, as a time in RFC 3339"});
    if (Element metrics; status["metrics"].get(metrics) == simdjson::SUCCESS && !metrics.is_null())
      read_metrics(metrics, sample.metrics, errors);
  };
  if (!visit_root(trainer_status.text(), read_report)) errors.push_back({"trainerStatus", "must be JSON"});
  if (!errors.empty()) throw Error(errors);
  take_step(sample);
  return sample;
}

}  // namespace trainledger::codec
