#include "services/maintenance/verify.h"

#include <fmt/core.h>

#include <algorithm>

#include "services/engine/history.h"
#include "services/maintenance/facts.h"
#include "services/maintenance/rebuild.h"
#include "services/projections/marks.h"
#include "services/reduce/job.h"

namespace trainledger::maintenance {
namespace {

// The row of a large job follows its pods' changes a little later.
bool only_pods_changed(const storage::Store& store, const std::string& stream, Position after, Position until) {
  bool only_pods = true;
  storage::scan(store, stream, after, [&](const Event& event) {
    only_pods = event.position > until || engine::is_about_pod(event);
    return only_pods && event.position < until;
  });
  return only_pods;
}

// The parts of a job's or study's stored state that differ from a fold of its stream.
std::vector<std::string> wrong_parts(const storage::Store& store, const std::string& stream, bool is_study,
                                     Position known_position, size_t large_job_pods) {
  const auto stored_rows = [&] { return is_study ? store.studies({.uid = stream}) : store.jobs({.uid = stream}); };
  const auto snapshot = store.snapshot(stream);
  const auto rows = stored_rows();
  // A running service may have moved on since, so everything is compared as of the stored row.
  const Position stored =
      rows.empty() ? 0
                   : integer(field(Json::parse(rows.front().view, nullptr, /*allow_exceptions=*/false), "position"));
  Position until = std::max(known_position, stored);
  if (stored != 0 && stored < until && rows.front().live && only_pods_changed(store, stream, stored, until) &&
      engine::load_job(store, stream, {.position = until}).job.pods.size() >= large_job_pods)
    until = stored;
  auto [expected, state] = refold(store, stream, until, snapshot ? snapshot->position : 0);
  std::vector<std::string> wrong;
  if (snapshot && snapshot->reducer_version == reduce::kReducerVersion && snapshot->state != state)
    wrong.emplace_back("snapshot");
  auto& expected_rows = is_study ? expected.studies : expected.jobs;
  if (expected_rows.empty()) return rows.empty() ? std::vector<std::string>() : wrong;

  expected_rows.front().nodes.clear();
  expected_rows.front().failures.clear();
  expected_rows.front().failures_from = 0;
  if (rows != expected_rows) wrong.emplace_back("state");
  if (store.timeline(stream, until) != expected.timeline) wrong.emplace_back("timeline");
  std::ranges::sort(expected.curves);
  if (store.curves(stream, "", until) != expected.curves) wrong.emplace_back("curves");
  if (const auto route = store.route(stream); !route || route->stream != stream) wrong.emplace_back("route");

  // These rows are overwritten, so they can be compared only if the stream has stood still.
  std::vector<storage::UsageRow> usage;
  store.usage({.stream = stream}, [&](const storage::UsageRow& row) { usage.push_back(row); });
  const auto trials = store.trials({stream});
  if (stored_rows() != rows) return wrong;
  // An archived attempt keeps the labels that the job had then.
  const auto times = [](const storage::UsageRow& row) { return std::tuple(row.attempt, row.began, row.ended); };
  if (!std::ranges::equal(usage, expected.usage, {}, times, times) ||
      (!usage.empty() && usage.back() != expected.usage.back()))
    wrong.emplace_back("usage");
  if (trials != expected.trials) wrong.emplace_back("table of trials");
  return wrong;
}

// Empty too if a running service has changed the job since `position`.
std::vector<std::string> contradictions(const storage::Store& store, const std::string& stream, Position position,
                                        const Facts& facts) {
  std::vector<storage::UsageRow> usage;
  store.usage({.stream = stream}, [&](const storage::UsageRow& row) { usage.push_back(row); });
  const auto rows = store.jobs({.uid = stream});
  const bool is_current = !rows.empty() && field(Json::parse(rows.front().view, nullptr, /*allow_exceptions=*/false),
                                                 "position") == position;
  return is_current && store.stream_events(stream, position, 1).empty() ? facts.contradictions(rows.front(), usage)
                                                                        : std::vector<std::string>();
}

}  // namespace

Verification verify(const storage::Store& store, size_t large_job_pods) {
  Verification result;
  const Position head = store.head().position;
  std::map<std::string, std::pair<Position, bool>> streams;  // The last position, and whether it is a study's.
  std::map<std::string, Facts> facts;
  Millis time = 0;
  storage::scan(store, "", 0, [&](const Event& event) {
    if (event.position > head) return false;
    ++result.events;
    if (event.time < time) result.problems.push_back(fmt::format("the time goes back at position {}", event.position));
    time = event.time;
    if (belongs_to_job(event.type)) facts[event.stream].add(event);
    if (belongs_to_job(event.type) || belongs_to_study(event.type))
      streams[event.stream] = {event.position, belongs_to_study(event.type)};
    return true;
  });
  result.tables_checked = projections::has_current_tables(store);
  for (const auto& [stream, last] : streams) {
    const auto [position, is_study] = last;
    ++(is_study ? result.studies : result.jobs);
    if (!result.tables_checked) continue;
    const auto parts = wrong_parts(store, stream, is_study, position, large_job_pods);
    if (!parts.empty() && store.stream_events(stream, 0, 1).empty()) continue;  // It was pruned meanwhile.
    for (const auto& fault :
         is_study ? std::vector<std::string>() : contradictions(store, stream, position, facts[stream]))
      result.problems.push_back(fmt::format("job {}: {}", stream, fault));
    for (const auto& part : parts)
      result.problems.push_back(fmt::format("{} {}: the stored {} differs from a replay of its events",
                                            is_study ? "study" : "job", stream, part));
  }
  for (const bool studies : {false, true}) {
    if (!result.tables_checked) break;
    for_each_page(store, studies, [&](const auto& page) {
      for (const auto& row : page) {
        if (row.first_position <= head && !streams.contains(row.stream))
          result.problems.push_back(fmt::format("{} {} has no events", studies ? "study" : "job", row.stream));
      }
    });
  }
  return result;
}

}  // namespace trainledger::maintenance
