#include <fmt/core.h>

#include <algorithm>

#include "services/engine/history.h"
#include "services/engine/replay.h"
#include "services/reduce/decide.h"

namespace trainledger::engine {
namespace {

// The parts of a job's stored state that differ from a fold of its stream.
std::vector<std::string> wrong_parts(const storage::Store& store, const std::string& stream, Position known_position) {
  const auto snapshot = store.snapshot(stream);
  const auto rows = store.jobs({.uid = stream});
  // A running service may have moved on since, so everything is compared as of the stored row.
  const Position until = std::max(
      known_position,
      rows.empty() ? 0
                   : integer(field(Json::parse(rows.front().view, nullptr, /*allow_exceptions=*/false), "position")));
  std::vector<std::string> wrong;
  reduce::Job job;
  storage::Commit expected;
  storage::scan(store, stream, 0, [&](const Event& event) {
    if (event.position > until) return false;
    add_history_rows(event, reduce::reduce(job, event), expected);
    if (snapshot && snapshot->position == event.position && snapshot->reducer_version == reduce::kReducerVersion &&
        snapshot->state != reduce::save(job)) {
      wrong.emplace_back("snapshot");
    }
    return true;
  });
  if (job.object.is_null()) return wrong;

  storage::JobRow row = job_row(job, reduce::decide(job).live);
  row.nodes.clear();
  row.failures.clear();
  if (rows.empty() || rows.front() != row) wrong.emplace_back("state");
  if (store.timeline(stream, until) != expected.timeline) wrong.emplace_back("timeline");
  std::ranges::sort(expected.curves);
  if (store.curves(stream, "", until) != expected.curves) wrong.emplace_back("curves");
  if (const auto route = store.route(stream); !route || route->stream != stream) wrong.emplace_back("route");
  return wrong;
}

}  // namespace

Verification verify(const storage::Store& store) {
  Verification result;
  const Position head = store.head().position;
  std::map<std::string, Position> last_positions;
  Millis time = 0;
  storage::scan(store, "", 0, [&](const Event& event) {
    if (event.position > head) return false;
    ++result.events;
    if (event.time < time) result.problems.push_back(fmt::format("the time goes back at position {}", event.position));
    time = event.time;
    if (belongs_to_job(event.type)) last_positions[event.stream] = event.position;
    return true;
  });
  for (const auto& [stream, position] : last_positions) {
    ++result.jobs;
    for (const auto& part : wrong_parts(store, stream, position)) {
      result.problems.push_back(fmt::format("job {}: the stored {} differs from a replay of its events", stream, part));
    }
  }
  storage::JobQuery page;
  for (auto rows = store.jobs(page); !rows.empty(); rows = store.jobs(page)) {
    for (const auto& row : rows) {
      if (row.first_position <= head && !last_positions.contains(row.stream))
        result.problems.push_back(fmt::format("job {} has no events", row.stream));
    }
    page.after = {rows.back().created_at, rows.back().first_position};
  }
  return result;
}

}  // namespace trainledger::engine
