#include "services/model/strings.h"
#include "services/output/vocabulary.h"
#include "services/projections/jobs.h"
#include "services/projections/tallies.h"
#include "services/telemetry/exposition.h"

// The series of single jobs.
namespace trainledger::telemetry {
namespace {

void add_goodput(const JobSummary& job, const StringMap& labels, Exposition& out) {
  if (job.recovery)
    out.add("job_recoveries", "How often recovery has restarted a job.", labels,
            static_cast<double>(job.recovery->retries));
  if (job.progress.slow_since) out.add("job_slow", "1 for a job whose pace has dropped and stays low.", labels, 1);
  if (!job.progress.diverged.empty())
    out.add("job_diverged", "1 for a job whose loss or objective is not finite.", labels, 1);
  if (job.checkpoint && job.finished_at == 0)
    out.add("job_checkpoint_timestamp_seconds", "When an unfinished job last saved a checkpoint.", labels,
            static_cast<double>(job.checkpoint->at) / kSecond);
  if (!job.goodput) return;
  const GoodputSummary& goodput = *job.goodput;
  out.add("job_goodput_ratio", "The share of a job's time that went into work that it keeps.", labels, goodput.ratio);
  for (const auto& [use, seconds] : {std::pair("productive", goodput.seconds.productive),
                                     {"startup", goodput.seconds.startup},
                                     {"lost", goodput.seconds.lost},
                                     {"stalled", goodput.seconds.stalled},
                                     {"waiting", goodput.waiting_seconds}}) {
    StringMap of_use = labels;
    of_use["use"] = use;
    out.add("job_time_seconds", "What a job's time went into.", of_use, seconds);
  }
  if (goodput.checkpoint_interval_seconds)
    out.add("job_suitable_checkpoint_interval_seconds",
            "The time between checkpoints that suits a job's rate of failures.", labels,
            static_cast<double>(*goodput.checkpoint_interval_seconds));
}

void add_job(const Scrape& request, const storage::JobRow& row, const JobSummary& job, Exposition& out) {
  StringMap labels = {{"namespace", row.ns}, {"kind", row.kind}, {"name", row.name}};
  for (const auto& label : request.metric_labels)
    labels[projections::metric_label_name(label)] = row.labels.contains(label) ? row.labels.at(label) : "";
  const auto with = [&](StringMap more) {
    more.insert(labels.begin(), labels.end());
    return more;
  };
  const auto add_number = [&](const char* name, const char* help, std::optional<int64_t> value, double unit = 1) {
    if (value) out.add(name, help, labels, static_cast<double>(*value) / unit);
  };
  out.add("job_info", "1 for each job that has series of its own.",
          with({{"runtime", row.runtime}, {"phase", name_of(row.phase)}, {"study", job.study ? job.study->name : ""}}),
          1);
  add_number("job_progress_ratio", "How far a job has got, from 0 to 1.", job.progress.percentage, 100);
  add_number("job_remaining_seconds", "A job's estimated time to completion.",
             job.progress.estimated_remaining_seconds);
  add_number("job_restarts", "How often a job's pods were restarted together.", job.restarts);
  add_goodput(job, labels, out);
  if (job.stuck)
    out.add("job_stuck", "1 for a job that cannot move on, with the reason.", with({{"reason", job.reason}}), 1);
  if (job.progress.updated_at != 0 && job.finished_at == 0) {
    out.add("job_last_report_age_seconds", "Since an unfinished job last told of its progress.", labels,
            static_cast<double>(std::max<Millis>(request.now - job.progress.updated_at, 0)) / kSecond);
  }
  std::vector<std::pair<std::string, std::string>> metrics(job.progress.metrics.begin(), job.progress.metrics.end());
  output::keep_most_prominent(metrics, kMaxMetricsPerJob);
  for (const auto& [name, value] : metrics) {
    if (const auto number = parse_number(value); number)
      out.add("job_metric", "The latest value of a job's training metric.", with({{"metric", name}}), *number);
  }
}

}  // namespace

void add_job_series(const Scrape& request, int64_t unfinished, Exposition& out) {
  std::set<std::string> exported;  // Two of one name would be the same series.
  const auto add = [&](const storage::JobRow& row, const JobSummary& job) {
    if (exported.insert(object_key(row.kind, row.ns, row.name)).second) add_job(request, row, job, out);
  };
  storage::JobQuery query{
      .scope = request.jobs, .deleted = false, .live_only = true, .newest_first = true, .limit = kMaxJobSeries};
  const auto live = request.store.jobs(query);
  for (const auto& row : live) add(row, projections::job_without_pods_in(row));
  size_t omitted = 0;
  if (live.size() == kMaxJobSeries) {
    // A caller who may see only some jobs learns of no others.
    const size_t all = request.jobs.everything ? request.store.live_streams().size() : static_cast<size_t>(unfinished);
    omitted = all - std::min(all, kMaxJobSeries);
  }

  query.live_only = false;
  query.changed_since = request.now - kJobSeriesLife;
  for (const auto& row : request.store.jobs(query)) {
    const JobSummary job = projections::job_without_pods_in(row);
    if ((row.phase == Phase::kSuspended ? job.since : job.finished_at) < query.changed_since) continue;
    exported.size() < kMaxJobSeries ? add(row, job) : void(++omitted);
  }
  out.add_cap("jobs", kMaxJobSeries, omitted);
}

}  // namespace trainledger::telemetry
