#include <simdjson.h>

#include "services/model/strings.h"
#include "services/projections/tallies.h"
#include "services/telemetry/exposition.h"

// The series of single jobs.
namespace trainledger::telemetry {
namespace {

using Value = simdjson::simdjson_result<simdjson::dom::element>;

std::string text_of(Value value) {
  std::string_view found;
  return value.get(found) == simdjson::SUCCESS ? std::string(found) : "";
}

void add_job(const Scrape& request, const storage::JobRow& row, Value job, Exposition& out) {
  StringMap labels = {{"namespace", row.ns}, {"kind", row.kind}, {"name", row.name}};
  for (const auto& label : request.metric_labels)
    labels[projections::metric_label_name(label)] = row.labels.contains(label) ? row.labels.at(label) : "";
  const auto with = [&](StringMap more) {
    more.insert(labels.begin(), labels.end());
    return more;
  };
  const auto add_number = [&](const char* name, const char* help, Value value, double unit = 1) {
    if (double number = 0; value.get(number) == simdjson::SUCCESS) out.add(name, help, labels, number / unit);
  };
  out.add("job_info", "1 for each job that has series of its own.",
          with({{"runtime", row.runtime}, {"phase", row.phase}, {"study", text_of(job["study"]["name"])}}), 1);
  add_number("job_progress_ratio", "How far a job has got, from 0 to 1.", job["progress"]["percentage"], 100);
  add_number("job_remaining_seconds", "A job's estimated time to completion.",
             job["progress"]["estimatedRemainingSeconds"]);
  add_number("job_restarts", "How often a job's pods were restarted together.", job["restarts"]);
  if (bool stuck = false; job["stuck"].get(stuck) == simdjson::SUCCESS && stuck)
    out.add("job_stuck", "1 for a job that cannot move on, with the reason.",
            with({{"reason", text_of(job["reason"])}}), 1);
  if (const auto reported = parse_time(text_of(job["progress"]["updatedAt"]));
      reported && text_of(job["finishedAt"]).empty()) {
    out.add("job_last_report_age_seconds", "Since an unfinished job last told of its progress.", labels,
            static_cast<double>(std::max<Millis>(request.now - *reported, 0)) / kSecond);
  }
  simdjson::dom::object metrics;
  if (job["progress"]["metrics"].get(metrics) != simdjson::SUCCESS) return;
  size_t exported = 0;
  for (const auto metric : metrics) {
    if (const auto number = parse_number(text_of(simdjson::dom::element(metric.value)));
        number && exported++ < kMaxMetricsPerJob)
      out.add("job_metric", "The latest value of a job's training metric.", with({{"metric", std::string(metric.key)}}),
              *number);
  }
}

}  // namespace

void add_job_series(const Scrape& request, int64_t unfinished, Exposition& out) {
  simdjson::dom::parser parser;
  std::set<std::string> exported;  // Two of one name would be the same series.
  const auto add = [&](const storage::JobRow& row, Value job) {
    if (exported.insert(object_key(row.kind, row.ns, row.name)).second) add_job(request, row, job, out);
  };
  storage::JobQuery query{
      .scope = request.jobs, .deleted = false, .live_only = true, .newest_first = true, .limit = kMaxJobSeries};
  const auto live = request.store.jobs(query);
  for (const auto& row : live) add(row, parser.parse(row.view));
  size_t omitted = 0;
  if (live.size() == kMaxJobSeries) {
    // A caller who may see only some jobs learns of no others.
    const size_t all = request.jobs.everything ? request.store.live_streams().size() : static_cast<size_t>(unfinished);
    omitted = all - std::min(all, kMaxJobSeries);
  }

  query.live_only = false;
  query.changed_since = request.now - kJobSeriesLife;
  for (const auto& row : request.store.jobs(query)) {
    const Value job = parser.parse(row.view);
    if (parse_time(text_of(job[row.phase == "Suspended" ? "since" : "finishedAt"])).value_or(0) < query.changed_since)
      continue;
    exported.size() < kMaxJobSeries ? add(row, job) : void(++omitted);
  }
  out.add_cap("jobs", kMaxJobSeries, omitted);
}

}  // namespace trainledger::telemetry
