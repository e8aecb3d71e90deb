#include "services/projections/jobs.h"

#include <set>
#include "services/codec/codec.h"

namespace trainledger::projections {

storage::JobRow job_row(const reduce::Job& job, const JobSummary& summary, bool live,
                        const std::vector<AttemptSummary>& archived) {
  storage::JobRow row{.stream = job.uid,
                      .first_position = job.first_position,
                      .created_at = job.created_at,
                      .kind = job.object.kind(),
                      .ns = job.ns(),
                      .name = job.name(),
                      .phase = summary.phase,
                      .runtime = summary.runtime,
                      .labels = summary.labels,
                      .deleted = job.deleted_at != 0,
                      .live = live,
                      .view = codec::encode(summary),
                      .changed_at = job.time,
                      .failures_from = job.archived_count - std::ssize(archived) + 1};
  std::set<std::string> nodes;
  const auto add = [&](const AttemptSummary& attempt) {
    nodes.insert(attempt.nodes.begin(), attempt.nodes.end());
    if (const auto& failure = attempt.failure; failure && !failure->node.empty())
      row.failures.push_back({job.uid, attempt.number, row.ns, row.name, row.created_at, failure->node,
                              name_of(failure->failure_class), failure->reason, failure->at});
  };
  std::ranges::for_each(archived, add);
  for (const AttemptSummary& attempt : summary.attempts) {
    if (attempt.number > job.archived_count) add(attempt);
  }
  row.tags = job.tags;
  row.nodes.assign(nodes.begin(), nodes.end());
  return row;
}

JobSummary job_in(const storage::JobRow& row) { return codec::decode<JobSummary>(row.view); }

JobSummary job_without_pods_in(const storage::JobRow& row) { return codec::decode<JobSummary>(row.view, "pods"); }

}  // namespace trainledger::projections
