#include "services/maintenance/verify.h"

#include <fmt/core.h>

#include <algorithm>

#include "services/engine/history.h"
#include "services/maintenance/facts.h"
#include "services/maintenance/rebuild.h"
#include "services/model/error.h"
#include "services/model/strings.h"
#include "services/projections/jobs.h"
#include "services/projections/marks.h"
#include "services/projections/studies.h"
#include "services/reduce/job.h"

namespace trainledger::maintenance {
namespace {

// Nothing for a damaged row, which the comparison with a replay then finds.
template <class T>
std::optional<T> readable(const storage::JobRow& row, T (*read)(const storage::JobRow&)) {
  try {
    return read(row);
  } catch (const Error&) {
    return std::nullopt;
  }
}

Position job_position(const storage::JobRow& row) { return projections::job_without_pods_in(row).position; }
Position study_position(const storage::StudyRow& row) { return projections::study_in(row).position; }

// Summed, these compare two sets of rows that come in different orders, and that need not fit in memory.
template <class Row>
uint64_t digest_of(const Row& row) {
  std::string text = std::to_string(row.position);
  Row::columns(row, [&](const char*, const auto& value, storage::Keeping = {}) { text += fmt::format("\n{}", value); });
  return stable_hash(text);
}

// Compares the stored history of a stream with that of a fold which takes its snapshots at the same positions.
class HistoryCheck {
 public:
  void expect(const storage::HistoryRows& rows) {
    until_ = rows.snapshots.back().position;
    storage::HistoryRows::for_each_table([&]<class Row>(std::vector<Row> storage::HistoryRows::* table) {
      for (const Row& row : rows.*table) digests_[Row::kTable] += digest_of(row);
    });
  }

  std::vector<std::string> wrong_tables(const storage::Store& store, const std::string& stream) {
    std::vector<std::string> wrong;
    if (until_ == 0) return wrong;
    storage::HistoryRows::for_each_table([&]<class Row>(std::vector<Row> storage::HistoryRows::*) {
      uint64_t stored = 0;
      storage::scan_history<Row>(store, stream, until_, [&](const Row& row) { stored += digest_of(row); });
      if (stored != digests_[Row::kTable]) wrong.emplace_back(Row::kTable);
    });
    return wrong;
  }

 private:
  Position until_ = 0;
  std::map<std::string, uint64_t> digests_;
};

// A live job's row follows its reports a little later, and a large one's also its pods' changes.
bool may_lag(const storage::Store& store, const std::string& stream, Position after, Position until,
             size_t large_job_pods) {
  bool pods_changed = false, more_changed = false;
  storage::scan(store, stream, after, [&](const Event& event) {
    if (event.position > until) return false;
    pods_changed = pods_changed || pod_in(event) != nullptr;
    more_changed = pod_in(event) == nullptr && body_as<ProgressReported>(event.body) == nullptr;
    return !more_changed;
  });
  return !more_changed &&
         (!pods_changed || engine::load_job(store, stream, {.position = until}).pods.size() >= large_job_pods);
}

// The parts of a job's or study's stored state that differ from a fold of its stream.
std::vector<std::string> wrong_parts(const storage::Store& store, const std::string& stream, bool is_study,
                                     Position known_position, size_t large_job_pods) {
  const auto stored_rows = [&] { return is_study ? store.studies({.uid = stream}) : store.jobs({.uid = stream}); };
  const auto rows = stored_rows();
  // A running service may have moved on since, so everything is compared as of the stored row.
  const Position stored =
      rows.empty() ? 0 : readable(rows.front(), is_study ? study_position : job_position).value_or(0);
  Position until = std::max(known_position, stored);
  if (stored != 0 && stored < until && rows.front().live && may_lag(store, stream, stored, until, large_job_pods))
    until = stored;
  HistoryCheck history;
  storage::Commit expected = refold(
      store, stream, {store.snapshot_positions(stream), [&](const auto& taken) { history.expect(taken); }}, until);
  std::vector<std::string> wrong = history.wrong_tables(store, stream);
  auto& expected_rows = is_study ? expected.studies : expected.jobs;
  if (expected_rows.empty()) return rows.empty() ? std::vector<std::string>() : wrong;

  expected_rows.front().nodes.clear();
  expected_rows.front().tags.reset();
  expected_rows.front().failures.clear();
  expected_rows.front().failures_from = 0;
  if (rows != expected_rows) wrong.emplace_back("state");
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
  const auto job = rows.empty() ? std::nullopt : readable(rows.front(), projections::job_without_pods_in);
  if (!job || job->position != position || !store.stream_events(stream, position, 1).empty()) return {};
  return facts.contradictions(rows.front(), *job, usage);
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
    if (belongs_to_job(event)) facts[event.stream].add(event);
    if (belongs_to_job(event) || belongs_to_study(event))
      streams[event.stream] = {event.position, belongs_to_study(event)};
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
