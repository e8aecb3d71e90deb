#pragma once

#include <prometheus/metric_family.h>

#include <span>

#include "services/telemetry/metrics.h"

// The parts of a scrape. Private to this library.
namespace trainledger::telemetry {

// The series of one scrape. Names get the prefix "trainledger_"; one that ends in "_total" is a counter.
class Exposition {
 public:
  void add(const std::string& name, const char* help, const StringMap& labels, double value);
  // `counts` are by bucket, with one more than `bounds` for what is above them all.
  void add_histogram(const std::string& name, const char* help, const StringMap& labels, std::span<const double> bounds,
                     std::span<const uint64_t> counts, double sum);
  void add_cap(const char* of, size_t limit, size_t omitted);

  std::string text() &&;

 private:
  prometheus::ClientMetric& series(const std::string& name, const char* help, prometheus::MetricType type,
                                   const StringMap& labels);

  std::map<std::string, prometheus::MetricFamily> families_;
};

// Returns how many of the jobs in scope are pending or running.
int64_t add_tallies(const Scrape& request, Exposition& out);
void add_job_series(const Scrape& request, int64_t unfinished, Exposition& out);
void add_study_series(const Scrape& request, Exposition& out);

}  // namespace trainledger::telemetry
