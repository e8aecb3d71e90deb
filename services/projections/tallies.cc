#include "services/projections/tallies.h"

#include <cmath>

#include "services/model/objects.h"

namespace trainledger::projections {
namespace {

std::string key_of(const char* metric, StringMap labels, const char* label = nullptr, const std::string& value = "") {
  if (label != nullptr) labels[label] = value;
  return dump(Json::array({metric, labels}));
}

void add_gauges(const JobFacts& job, int64_t sign, Tallies& tallies) {
  if (job.group.empty()) return;
  tallies[key_of("gpus_held", job.group)] += sign * job.gpus_held;
  tallies[key_of("jobs", job.group, "phase", job.phase)] += job.deleted ? 0 : sign;
  if (!job.stuck_reason.empty()) tallies[key_of("jobs_stuck", job.group, "reason", job.stuck_reason)] += sign;
}

void observe(const char* metric, const JobFacts& job, Millis value, const auto& bounds, Tallies& tallies) {
  const auto bucket = std::ranges::lower_bound(bounds, static_cast<double>(value) / kSecond) - bounds.begin();
  ++tallies[dump(Json::array({metric, job.group, bucket}))];
  tallies[dump(Json::array({metric, job.group, kSumPart}))] += value;
}

}  // namespace

std::string metric_label_name(std::string_view job_label) {
  std::string name = "label_";
  for (const unsigned char c : job_label) name += std::isalnum(c) != 0 ? static_cast<char>(c) : '_';
  return name;
}

JobFacts facts_in(const Json& job_view, const std::vector<std::string>& metric_labels) {
  JobFacts facts{.phase = text(field(job_view, "phase")),
                 .stuck_reason = flag(field(job_view, "stuck")) ? text(field(job_view, "reason")) : "",
                 .deleted = flag(field(job_view, "deleted")),
                 .restarts = integer(field(job_view, "restarts")),
                 .gpus_held = integer(field(job_view, "gpusHeld"))};
  for (const char* name : {"namespace", "kind", "runtime"}) facts.group[name] = text(field(job_view, name));
  for (const auto& label : metric_labels)
    facts.group[metric_label_name(label)] = text(field(job_view, "labels", label));

  const Millis started = time_of(field(job_view, "startedAt"));
  if (started != 0) facts.time_to_start = std::max<Millis>(started - time_of(field(job_view, "createdAt")), 0);
  if (const Millis finished = time_of(field(job_view, "finishedAt")); finished != 0) {
    facts.ending = field(job_view, "reason") == "Deleted" ? "Deleted" : facts.phase;
    if (started != 0) facts.duration = std::max<Millis>(finished - started, 0);
  }
  const auto millis = [](const Json& hours) {
    return hours.is_number() ? std::llround(std::clamp(hours.get<double>(), 0.0, 1e9) * kHour) : 0;
  };
  facts.gpu_millis = millis(field(job_view, "gpuHours"));
  facts.lost_gpu_millis = millis(field(job_view, "gpuHoursLost"));
  for (const Json& attempt : field(job_view, "attempts")) {
    if (!field(attempt, "finishedAt").is_null()) continue;
    facts.gpu_millis -= millis(field(attempt, "gpuHours"));
    facts.lost_gpu_millis -= field(attempt, "outcome") == "Failed" ? millis(field(attempt, "gpuHours")) : 0;
  }
  return facts;
}

void add_tallies(const JobFacts& before, const JobFacts& after, Tallies& tallies) {
  if (before == after) return;
  add_gauges(before, -1, tallies);
  add_gauges(after, 1, tallies);
  const auto count = [&](const char* metric, int64_t earlier, int64_t later) {
    if (later > earlier) tallies[key_of(metric, after.group)] += later - earlier;
  };
  count("jobs_created_total", before.group.empty() ? 0 : 1, 1);
  count("jobs_started_total", before.time_to_start ? 1 : 0, after.time_to_start ? 1 : 0);
  count("jobs_deleted_total", before.deleted ? 1 : 0, after.deleted ? 1 : 0);
  count("jobs_restarts_total", before.restarts, after.restarts);
  count("gpu_seconds_total", before.gpu_millis, after.gpu_millis);
  count("gpu_lost_seconds_total", before.lost_gpu_millis, after.lost_gpu_millis);
  if (before.ending.empty() && !after.ending.empty())
    ++tallies[key_of("jobs_finished_total", after.group, "phase", after.ending)];
  if (!before.time_to_start && after.time_to_start)
    observe("job_start_seconds", after, *after.time_to_start, kStartBuckets, tallies);
  if (!before.duration && after.duration)
    observe("job_duration_seconds", after, *after.duration, kDurationBuckets, tallies);
}

void carry_over_counters(const Tallies& stored, const Tallies& recount, const std::vector<std::string>& metric_labels,
                         Tallies& fresh) {
  // A late update can move a job to another bucket, where it would count twice. So under the same labels histograms
  // stay.
  const bool keeps_histograms = !stored.empty() && recount == fresh;
  if (keeps_histograms)
    std::erase_if(fresh, [](const auto& tally) { return read_tally_key(tally.first).part.has_value(); });
  for (const auto& [written, value] : stored) {
    TallyKey key = read_tally_key(written);
    const auto counted = key.part && keeps_histograms ? recount.end() : recount.find(written);
    const int64_t rest = value - (counted == recount.end() ? 0 : counted->second);
    if (!key.is_counter() || rest <= 0) continue;
    StringMap labels = key.labels;
    std::erase_if(labels, [](const auto& label) { return label.first.starts_with("label_"); });
    for (const auto& label : metric_labels) labels[metric_label_name(label)] = key.labels[metric_label_name(label)];
    Json parts = Json::array({key.metric, labels});
    if (key.part) parts.push_back(*key.part);
    fresh[dump(parts)] += rest;
  }
}

TallyKey read_tally_key(const std::string& key) {
  const Json parts = parse_json(key, "a stored tally");
  return {text(parts.at(0)), string_map(parts.at(1)),
          parts.size() > 2 ? std::optional(integer(parts[2])) : std::nullopt};
}

}  // namespace trainledger::projections
