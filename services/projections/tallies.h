#pragma once

#include "services/model/job_summary.h"
#include "services/model/time.h"

// Sums over all jobs, kept in the store by each commit. So a scrape reads no job to count it, and a transition counts
// once, whatever is repeated or restarted.
namespace trainledger::projections {

using Tallies = std::map<std::string, int64_t>;

// All that the tallies know of a job.
struct JobFacts {
  StringMap group;  // Metric labels; empty for a job that is not counted yet.
  std::string phase;
  std::string stuck_reason;
  std::string ending;  // Succeeded, Failed or Deleted.
  bool deleted = false;
  std::optional<Millis> time_to_start;
  std::optional<Millis> duration;
  int64_t restarts = 0;
  int64_t gpus_held = 0;
  int64_t gpu_millis = 0;  // Of the attempts that have ended.
  int64_t lost_gpu_millis = 0;

  bool operator==(const JobFacts&) const = default;
};

// "label_team" for the job label "team".
std::string metric_label_name(std::string_view job_label);

JobFacts facts_in(const JobSummary& job, const std::vector<std::string>& metric_labels);
void add_tallies(const JobFacts& before, const JobFacts& after, Tallies& tallies);

// Adds to `fresh` what the `stored` counters hold beyond a `recount` under the same labels: the jobs that were pruned.
void carry_over_counters(const Tallies& stored, const Tallies& recount, const std::vector<std::string>& metric_labels,
                         Tallies& fresh);

struct TallyKey {
  std::string metric;  // Without the prefix.
  StringMap labels;
  // Of a histogram: the index of a bucket, or kSumPart for the sum in milliseconds.
  std::optional<int64_t> part;

  bool is_counter() const { return part || metric.ends_with("_total"); }
};
inline constexpr int64_t kSumPart = -1;

TallyKey read_tally_key(const std::string& key);

// Upper bounds in seconds.
inline constexpr std::array kStartBuckets = {1.0, 5.0, 15.0, 30.0, 60.0, 120.0, 300.0, 900.0, 3600.0, 14400.0, 86400.0};
inline constexpr std::array kDurationBuckets = {10.0,    60.0,    300.0,    900.0,    3600.0,   14400.0,
                                                43200.0, 86400.0, 259200.0, 604800.0, 2592000.0};

}  // namespace trainledger::projections
