#include "services/telemetry/exposition.h"

namespace trainledger::telemetry {
namespace {

double seconds(Millis duration) { return static_cast<double>(std::max<Millis>(duration, 0)) / kSecond; }

void add_vitals(const engine::Vitals& vitals, Millis now, Exposition& out) {
  const std::vector<uint64_t> commits(vitals.commits.begin(), vitals.commits.end());
  out.add_histogram("append_duration_seconds", "Time to fold and durably commit a group of events.", {},
                    engine::Vitals::kCommitBuckets, commits, vitals.commit_seconds);
  out.add("append_failures_total", "Commits that failed.", {}, static_cast<double>(vitals.failed_commits));
  out.add("store_writable", "1 if the last commit worked.", {}, vitals.writable ? 1 : 0);
  out.add("queued_writes", "Writes that wait for the loop.", {}, static_cast<double>(vitals.queued_tasks));
  out.add("jobs_in_memory", "Jobs whose state is held in memory.", {}, static_cast<double>(vitals.jobs_in_memory));
  const Millis oldest = vitals.oldest_effect, busy_since = vitals.busy_since;
  out.add("oldest_pending_effect_seconds", "How long the oldest effect that is not done has been wanted.", {},
          oldest == 0 ? 0 : seconds(now - oldest));
  out.add("reducer_lag_seconds", "How long an input waits until it is folded and durable.", {},
          seconds(std::max(vitals.last_lag.load(), busy_since == 0 ? 0 : now - busy_since)));
}

void add_quarantines(const Scrape& request, Exposition& out) {
  if (!request.jobs.everything) return;
  double count = 0;
  for (const auto& [name, record] : engine::node_records_of(request.store)) {
    if (!record.is_quarantined(request.now)) continue;
    ++count;
    out.add("node_quarantined", "1 for a node that recovering jobs leave out.",
            {{"node", name}, {"by", record.quarantine->automatic ? "trainledger" : "operator"}}, 1);
  }
  out.add("nodes_quarantined", "How many nodes are in quarantine.", {}, count);
}

void add_service(const Scrape& request, Exposition& out) {
  out.add("events_total", "Events in the log.", {}, static_cast<double>(request.store.head().position));
  out.add("store_size_bytes", "The size of the store.", {}, static_cast<double>(request.store.size_bytes()));
  out.add("store_used_bytes", "What is in use of that, which --retain-size limits.", {},
          static_cast<double>(request.store.used_bytes()));
  if (const auto room = request.store.room()) {
    out.add("store_free_bytes", "What is free of the store's disk.", {}, static_cast<double>(room->free_bytes));
    out.add("store_capacity_bytes", "The size of the store's disk.", {}, static_cast<double>(room->capacity_bytes));
  }
  out.add("ready", "1 if the service is up to date with where its jobs run.", {}, request.health.ready ? 1 : 0);
  out.add("leader", "1 if this is the process that writes the log.", {},
          request.vitals != nullptr && request.store.may_act() ? 1 : 0);
  if (const storage::Leadership* leadership = request.store.leadership())
    out.add("leader_epoch", "Rises by one with each change of leaders.", {},
            static_cast<double>(leadership->leader().epoch));
  out.add("log_size_bytes", "The size of the events' bodies.", {}, static_cast<double>(request.store.log_bytes()));
  for (const auto& measure : request.health.measures)
    out.add(measure.name, measure.help.c_str(), measure.labels, measure.value);
  if (request.vitals != nullptr) add_vitals(*request.vitals, request.now, out);
  for (size_t status = 0; request.requests != nullptr && status < request.requests->by_status.size(); ++status) {
    // A counter that is there from the start shows its first increase.
    const uint64_t count = request.requests->by_status.at(status);
    if (count > 0 || status == 200 || status == 500 || status == 503)
      out.add("http_requests_total", "Answers of the API, by status.", {{"code", std::to_string(status)}},
              static_cast<double>(count));
  }
}

}  // namespace

std::string scrape(const Scrape& request) {
  Exposition out;
  add_job_series(request, add_tallies(request, out), out);
  add_study_series(request, out);
  add_quarantines(request, out);
  add_service(request, out);
  return std::move(out).text();
}

}  // namespace trainledger::telemetry
