#include "services/telemetry/metrics.h"

#include <prometheus/counter.h>
#include <prometheus/gauge.h>
#include <prometheus/histogram.h>
#include <prometheus/registry.h>
#include <prometheus/text_serializer.h>

#include "services/model/strings.h"
#include "services/reduce/diagnosis.h"

namespace trainledger::telemetry {
namespace {

using prometheus::Registry;

prometheus::Family<prometheus::Gauge>& gauge(Registry& registry, const std::string& name, const std::string& help) {
  return prometheus::BuildGauge().Name("trainledger_" + name).Help(help).Register(registry);
}

void count(Registry& registry, const std::string& name, const std::string& help, double value) {
  prometheus::BuildCounter().Name("trainledger_" + name).Help(help).Register(registry).Add({}).Increment(value);
}

void add_job_counts(Registry& registry, const storage::Store& store, const storage::Scope& scope) {
  auto& jobs = gauge(registry, "jobs", "Jobs that are not deleted, by phase.");
  for (const auto& group : store.job_counts()) {
    if (!scope.everything && !scope.namespaces.contains(group.ns)) continue;
    for (const char* phase : reduce::kPhases) {
      jobs.Add({{"namespace", group.ns}, {"kind", group.kind}, {"phase", phase}})
          .Increment(group.phase == phase ? static_cast<double>(group.count) : 0);
    }
  }
}

void add_job_series(Registry& registry, const storage::Store& store, const storage::Scope& scope) {
  auto& progress = gauge(registry, "job_progress_ratio", "How far a job has got, from 0 to 1.");
  auto& remaining = gauge(registry, "job_remaining_seconds", "A job's estimated time to completion.");
  auto& metric = gauge(registry, "job_metric", "The latest value of a job's training metric.");
  auto& restarts = gauge(registry, "job_restarts", "How often a job's pods were restarted together.");
  auto& stuck = gauge(registry, "job_stuck", "1 for a job that cannot move on, with the reason.");

  // Live jobs first; what room is left goes to those that have just finished, so that their last values are scraped.
  auto rows =
      store.jobs({.scope = scope, .deleted = false, .live_only = true, .newest_first = true, .limit = kMaxJobSeries});
  for (auto& row : store.jobs({.scope = scope, .deleted = false, .newest_first = true, .limit = 100})) {
    if (!row.live && rows.size() < kMaxJobSeries) rows.push_back(std::move(row));
  }
  for (const auto& row : rows) {
    const Json job = parse_json(row.view, "a stored job");
    const auto labels = [&](const char* name = nullptr, const std::string& value = "") {
      prometheus::Labels all = {{"namespace", row.ns}, {"kind", row.kind}, {"name", row.name}};
      if (name != nullptr) all[name] = value;
      return all;
    };
    if (const Json& value = field(job, "progress", "percentage"); value.is_number())
      progress.Add(labels()).Set(value.get<double>() / 100);
    if (const Json& value = field(job, "progress", "estimatedRemainingSeconds"); value.is_number())
      remaining.Add(labels()).Set(value.get<double>());
    restarts.Add(labels()).Set(static_cast<double>(integer(field(job, "restarts"))));
    if (flag(field(job, "stuck"))) stuck.Add(labels("reason", text(field(job, "reason")))).Set(1);
    size_t exported = 0;
    for (const auto& [name, value] : string_map(field(job, "progress", "metrics"))) {
      if (const auto number = parse_number(value); number && exported++ < kMaxMetricsPerJob)
        metric.Add(labels("metric", name)).Set(*number);
    }
  }
}

void add_vitals(Registry& registry, const engine::Vitals& vitals) {
  std::vector<double> commits;
  commits.reserve(vitals.commits.size());
  for (const auto& bucket : vitals.commits) commits.push_back(static_cast<double>(bucket.load()));
  const auto& bounds = engine::Vitals::kCommitBuckets;
  prometheus::BuildHistogram()
      .Name("trainledger_append_duration_seconds")
      .Help("Time to fold and durably commit a group of events.")
      .Register(registry)
      .Add({}, prometheus::Histogram::BucketBoundaries(bounds.begin(), bounds.end()))
      .ObserveMultiple(commits, vitals.commit_seconds);
  count(registry, "append_failures_total", "Commits that failed.", static_cast<double>(vitals.failed_commits));
  gauge(registry, "store_writable", "1 if the last commit worked.").Add({}).Set(vitals.writable ? 1 : 0);
  gauge(registry, "queued_writes", "Writes that wait for the loop.")
      .Add({})
      .Set(static_cast<double>(vitals.queued_tasks));
  gauge(registry, "jobs_in_memory", "Jobs whose state is held in memory.")
      .Add({})
      .Set(static_cast<double>(vitals.jobs_in_memory));
  const Millis oldest = vitals.oldest_effect;
  gauge(registry, "oldest_pending_effect_seconds", "How long the oldest effect that is not done has been wanted.")
      .Add({})
      .Set(oldest == 0 ? 0 : static_cast<double>(engine::wall_time() - oldest) / kSecond);
}

}  // namespace

std::string scrape(const storage::Store& store, const storage::Scope& scope, const engine::Vitals* vitals,
                   const engine::Platform::Health& health) {
  Registry registry;
  add_job_counts(registry, store, scope);
  add_job_series(registry, store, scope);
  count(registry, "events_total", "Events in the log.", static_cast<double>(store.head().position));
  gauge(registry, "store_size_bytes", "The size of the store.").Add({}).Set(static_cast<double>(store.size_bytes()));
  gauge(registry, "ready", "1 if the service is up to date with where its jobs run.").Add({}).Set(health.ready ? 1 : 0);
  for (const auto& measure : health.measures) {
    if (measure.name.ends_with("_total")) {
      count(registry, measure.name, measure.help, measure.value);
    } else {
      gauge(registry, measure.name, measure.help).Add({}).Set(measure.value);
    }
  }
  if (vitals != nullptr) add_vitals(registry, *vitals);
  return prometheus::TextSerializer().Serialize(registry.Collect());
}

}  // namespace trainledger::telemetry
