#include "services/telemetry/exposition.h"

#include <prometheus/text_serializer.h>

namespace trainledger::telemetry {

using prometheus::MetricType;

prometheus::ClientMetric& Exposition::series(const std::string& name, const char* help, MetricType type,
                                             const StringMap& labels) {
  prometheus::MetricFamily& family = families_[name];
  if (family.name.empty()) family = {"trainledger_" + name, help, type};
  prometheus::ClientMetric& added = family.metric.emplace_back();
  added.label.reserve(labels.size());
  for (const auto& [label, value] : labels) added.label.push_back({label, value});
  return added;
}

void Exposition::add(const std::string& name, const char* help, const StringMap& labels, double value) {
  if (name.ends_with("_total")) {
    series(name, help, MetricType::Counter, labels).counter.value = value;
  } else {
    series(name, help, MetricType::Gauge, labels).gauge.value = value;
  }
}

void Exposition::add_histogram(const std::string& name, const char* help, const StringMap& labels,
                               std::span<const double> bounds, std::span<const uint64_t> counts, double sum) {
  auto& histogram = series(name, help, MetricType::Histogram, labels).histogram;
  histogram.sample_sum = sum;
  for (size_t i = 0; i < counts.size(); ++i) {
    histogram.sample_count += counts[i];
    histogram.bucket.push_back(
        {histogram.sample_count, i < bounds.size() ? bounds[i] : std::numeric_limits<double>::infinity()});
  }
}

void Exposition::add_cap(const char* of, size_t limit, size_t omitted) {
  add("series_limit", "The most jobs, studies or trials that get series of their own.", {{"of", of}},
      static_cast<double>(limit));
  add("series_omitted", "How many get none because of that limit.", {{"of", of}}, static_cast<double>(omitted));
}

std::string Exposition::text() && {
  std::vector<prometheus::MetricFamily> families;
  families.reserve(families_.size());
  for (auto& [name, family] : families_) families.push_back(std::move(family));
  return prometheus::TextSerializer().Serialize(families);
}

}  // namespace trainledger::telemetry
