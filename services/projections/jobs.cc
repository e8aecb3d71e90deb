#include "services/projections/jobs.h"

#include <set>

namespace trainledger::projections {

storage::JobRow job_row(const reduce::Job& job, const Json& view, bool live, const std::vector<Json>& archived) {
  storage::JobRow row{.stream = job.uid,
                      .first_position = job.first_position,
                      .created_at = job.created_at,
                      .kind = kind_of(job.object),
                      .ns = job.ns(),
                      .name = job.name(),
                      .phase = text(view["phase"]),
                      .runtime = text(view["runtime"]),
                      .labels = string_map(view["labels"]),
                      .deleted = job.deleted_at != 0,
                      .live = live,
                      .view = dump(view),
                      .changed_at = job.time,
                      .failures_from = job.archived_count - std::ssize(archived) + 1};
  std::set<std::string> nodes;
  const auto add = [&](const Json& attempt) {
    for (const Json& node : attempt["nodes"]) nodes.insert(text(node));
    const Json& failure = attempt["failure"];
    if (text(field(failure, "node")).empty()) return;
    row.failures.push_back({job.uid, integer(attempt["number"]), row.ns, row.name, row.created_at,
                            text(failure["node"]), text(failure["class"]), text(failure["reason"]),
                            time_of(failure["at"])});
  };
  std::ranges::for_each(archived, add);
  for (const Json& attempt : view["attempts"]) {
    if (attempt["number"] > job.archived_count) add(attempt);
  }
  row.nodes.assign(nodes.begin(), nodes.end());
  return row;
}

}  // namespace trainledger::projections
