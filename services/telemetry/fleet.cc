#include "services/projections/tallies.h"
#include "services/telemetry/exposition.h"

// The metrics that sum up all jobs.
namespace trainledger::telemetry {
namespace {

struct Sum {
  const char* name;
  const char* help;
  double unit = 1;
};

constexpr std::array kSums = {
    Sum{"gpus_held", "GPUs that pods hold now."},
    Sum{"jobs_created_total", "Jobs that were created."},
    Sum{"jobs_started_total", "Jobs whose first pod started."},
    Sum{"jobs_deleted_total", "Jobs that were deleted."},
    Sum{"jobs_restarts_total", "Times that a job's pods were restarted together."},
    Sum{"gpu_seconds_total", "GPUs requested times the time that they were held, counted as each attempt ends.",
        kSecond},
    Sum{"gpu_lost_seconds_total", "The part of the GPU time that failed attempts held.", kSecond}};

// The tallies of the jobs that share their labels.
class Group {
 public:
  void take(const projections::TallyKey& key, const std::string& detail, int64_t value) {
    values_[key.metric][key.part ? std::to_string(*key.part) : detail] = value;
  }

  // Every series is there from a group's first job, so that its first increase shows.
  int64_t expose(const StringMap& labels, Exposition& out) {
    const auto add = [&](const char* name, const char* help, const char* label, const std::string& detail) {
      StringMap all = labels;
      all[label] = detail;
      out.add(name, help, all, static_cast<double>(values_[name][detail]));
    };
    for (const Sum& sum : kSums)
      out.add(sum.name, sum.help, labels, static_cast<double>(values_[sum.name][""]) / sum.unit);
    for (const char* phase : names_of(Phase{})) add("jobs", "Jobs that are not deleted, by phase.", "phase", phase);
    for (const char* ending : {"Succeeded", "Failed", "Deleted"})
      add("jobs_finished_total", "Jobs that ended, by how.", "phase", ending);
    for (const auto& [reason, count] : values_["jobs_stuck"])
      add("jobs_stuck", "Jobs that cannot move on, by reason.", "reason", reason);
    add_histogram("job_start_seconds", "From a job's creation until its first pod started.", projections::kStartBuckets,
                  labels, out);
    add_histogram("job_duration_seconds", "From a job's first pod's start until the job ended.",
                  projections::kDurationBuckets, labels, out);
    return values_["jobs"]["Pending"] + values_["jobs"]["Running"];
  }

 private:
  void add_histogram(const char* name, const char* help, std::span<const double> bounds, const StringMap& labels,
                     Exposition& out) {
    std::vector<uint64_t> counts;
    for (size_t i = 0; i <= bounds.size(); ++i) counts.push_back(values_[name][std::to_string(i)]);
    out.add_histogram(name, help, labels, bounds, counts,
                      static_cast<double>(values_[name][std::to_string(projections::kSumPart)]) / kSecond);
  }

  std::map<std::string, std::map<std::string, int64_t>> values_;
};

}  // namespace

int64_t add_tallies(const Scrape& request, Exposition& out) {
  std::map<StringMap, Group> groups;
  for (const auto& [stored, value] : request.store.tallies()) {
    projections::TallyKey key = projections::read_tally_key(stored);
    if (!request.jobs.admits(key.labels["namespace"], request.now, key.labels["kind"])) continue;
    std::string detail;
    for (const char* label : {"phase", "reason"}) {
      if (const auto found = key.labels.extract(label)) detail = found.mapped();
    }
    groups[key.labels].take(key, detail, value);
  }
  int64_t unfinished = 0;
  for (auto& [labels, group] : groups) unfinished += group.expose(labels, out);
  return unfinished;
}

}  // namespace trainledger::telemetry
