#pragma once

#include <string>
#include <vector>
#include "services/model/sample.h"
#include "services/model/strings.h"

// What the collectors' sidecar is given, as lines of JSON for the reader of output.
namespace trainledger::output {

// The metrics in one of Katib's ObservationLogs, which is field `id` of this message. Those of one time stay together.
std::vector<Sample> katib_samples(std::string_view message, uint64_t id);
// From a ReportObservationLogRequest.
std::string katib_report_lines(std::string_view request);

// Follows a page of Prometheus's text format.
class ScrapedMetrics {
 public:
  explicit ScrapedMetrics(std::vector<std::string> wanted) : wanted_(std::move(wanted)) {}

  // Empty unless a wanted metric has changed.
  std::string read(std::string_view page);

 private:
  std::vector<std::string> wanted_;
  StringMap values_;
};

}  // namespace trainledger::output
