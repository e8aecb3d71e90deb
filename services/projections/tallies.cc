#include "services/projections/tallies.h"

#include <cmath>

#include <ranges>
#include "services/codec/writer.h"
#include "services/json/objects.h"
#include "services/model/reasons.h"

namespace trainledger::projections {
namespace {

// [metric, labels] or [metric, labels, part]
std::string key_of(std::string_view metric, const StringMap& labels, std::optional<int64_t> part = std::nullopt) {
  std::string key = "[";
  spell_text(key, metric);
  key += ',';
  codec::write(key, labels);
  return part ? key + "," + std::to_string(*part) + "]" : key + "]";
}

std::string key_of(const char* metric, StringMap labels, const char* label, const std::string& value) {
  labels[label] = value;
  return key_of(metric, labels);
}

void add_gauges(const JobFacts& job, int64_t sign, Tallies& tallies) {
  if (job.group.empty()) return;
  tallies[key_of("gpus_held", job.group)] += sign * job.gpus_held;
  tallies[key_of("jobs", job.group, "phase", job.phase)] += job.deleted ? 0 : sign;
  if (!job.stuck_reason.empty()) tallies[key_of("jobs_stuck", job.group, "reason", job.stuck_reason)] += sign;
}

void observe(const char* metric, const JobFacts& job, Millis value, const auto& bounds, Tallies& tallies) {
  const auto bucket = std::ranges::lower_bound(bounds, static_cast<double>(value) / kSecond) - bounds.begin();
  ++tallies[key_of(metric, job.group, bucket)];
  tallies[key_of(metric, job.group, kSumPart)] += value;
}

}  // namespace

std::string metric_label_name(std::string_view job_label) {
  std::string name = "label_";
  for (const unsigned char c : job_label) name += std::isalnum(c) != 0 ? static_cast<char>(c) : '_';
  return name;
}

JobFacts facts_in(const JobSummary& job, const std::vector<std::string>& metric_labels) {
  JobFacts facts{.group = {{"namespace", job.ns}, {"kind", job.kind}, {"runtime", job.runtime}},
                 .phase = name_of(job.phase),
                 .stuck_reason = job.stuck ? job.reason : "",
                 .deleted = job.deleted,
                 .restarts = job.restarts,
                 .gpus_held = job.gpus_held};
  for (const auto& label : metric_labels)
    facts.group[metric_label_name(label)] = job.labels.contains(label) ? job.labels.at(label) : "";

  if (job.started_at != 0) facts.time_to_start = std::max<Millis>(job.started_at - job.created_at, 0);
  if (job.finished_at != 0) {
    facts.ending = job.reason == reasons::kDeleted ? job.reason : facts.phase;
    if (job.started_at != 0) facts.duration = std::max<Millis>(job.finished_at - job.started_at, 0);
  }
  const auto millis = [](double hours) { return std::llround(std::clamp(hours, 0.0, 1e9) * kHour); };
  facts.gpu_millis = millis(job.gpu_hours);
  facts.lost_gpu_millis = millis(job.gpu_hours_lost);
  // What an attempt has lost is known once a later one has taken a step.
  bool is_known = job.finished_at != 0;
  for (const AttemptSummary& attempt : std::views::reverse(job.attempts)) {
    if (attempt.finished_at == 0) facts.gpu_millis -= millis(attempt.gpu_hours);
    if (attempt.finished_at == 0 || (attempt.last_step && !is_known))
      facts.lost_gpu_millis -= millis(attempt.gpu_hours_lost);
    is_known = is_known || attempt.last_step;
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
    fresh[key_of(key.metric, labels, key.part)] += rest;
  }
}

TallyKey read_tally_key(const std::string& key) {
  const Json parts = parse_json(key, "a stored tally");
  return {text(parts.at(0)), string_map(parts.at(1)),
          parts.size() > 2 ? std::optional(integer(parts[2])) : std::nullopt};
}

}  // namespace trainledger::projections
