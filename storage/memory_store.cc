#include "storage/memory_store.h"

#include <algorithm>
#include <set>

namespace trainledger::storage {
namespace {

std::pair<Millis, Position> order_of(const JobRow& row) { return {row.created_at, row.first_position}; }

bool matches(const JobRow& row, const JobQuery& query) {
  const auto is = [](const std::string& wanted, const std::string& value) { return wanted.empty() || wanted == value; };
  const bool on_later_page =
      !query.after || (query.newest_first ? order_of(row) < *query.after : order_of(row) > *query.after);
  return on_later_page && query.scope.admits(row.ns, row.created_at, row.kind) && is(query.uid, row.stream) &&
         is(query.ns, row.ns) && is(query.name, row.name) && is(query.kind, row.kind) && is(query.phase, row.phase) &&
         is(query.runtime, row.runtime) && row.name.find(query.search) != std::string::npos &&
         (query.node.empty() || std::ranges::count(row.nodes, query.node) > 0) && query.selector.matches(row.labels) &&
         query.deleted.value_or(row.deleted) == row.deleted && (row.live || !query.live_only) &&
         (query.changed_since == 0 || (!row.live && row.changed_at >= query.changed_since)) &&
         row.created_at >= query.since && (query.until == 0 || row.created_at < query.until);
}

std::vector<JobCount> counts_of(const std::vector<JobRow>& rows) {
  std::map<JobCount, int64_t> totals;
  for (const JobRow& row : rows) ++totals[{row.ns, row.kind, row.phase}];
  std::vector<JobCount> counts;
  counts.reserve(totals.size());
  for (const auto& [group, total] : totals) counts.push_back({group.ns, group.kind, group.phase, total});
  return counts;
}

}  // namespace

void MemoryStore::append(const Commit& commit) {
  const std::lock_guard lock(mutex_);
  require_order(events_.empty() ? 0 : events_.rbegin()->first, commit);
  for (const Event& event : commit.events) {
    events_.emplace_hint(events_.end(), event.position, event);
    streams_[event.stream].positions.push_back(event.position);
  }
  for (const auto& [stream, before] : commit.erased) {
    streams_[stream].snapshot.reset();
    for (const Position position : streams_[stream].positions) {
      if (Event& event = events_.at(position); position < before && event.type == EventType::kOutputSaved)
        event.body.erase("text");
    }
  }
  for (const auto& stream : commit.cleared) {
    streams_[stream].timeline.clear();
    streams_[stream].curves.clear();
  }
  if (commit.clears_tallies) tallies_.clear();
  for (const auto& [key, amount] : commit.tallies) tallies_[key] += amount;
  for (const auto& row : commit.jobs) jobs_.put(row);
  for (const auto& row : commit.studies) studies_.put(row);
  for (const auto& row : commit.trials) {
    streams_[row.study].trials[row.number] = row;
    streams_[row.study].trials_by_change[row.position].push_back(row.number);
  }
  for (const auto& row : commit.usage) {
    auto& rows = streams_[row.stream].usage;
    rows.erase(rows.lower_bound(row.attempt), rows.end());
    rows[row.attempt] = row;
  }
  for (const auto& row : commit.timeline) streams_[row.stream].timeline.push_back(row);
  for (const auto& row : commit.curves) streams_[row.stream].curves.push_back(row);
  for (const auto& row : commit.snapshots) streams_[row.stream].snapshot = row;
  for (const auto& [uid, row] : commit.routes) routes_[uid] = row;
  for (const auto& [name, value] : commit.cursors) cursors_[name] = value;
  for (const auto& [key, object] : commit.resources) {
    resources_[key] = object;
    if (object.empty()) resources_.erase(key);
  }
  for (const auto& stream : commit.pruned) prune(stream);
}

void MemoryStore::prune(const std::string& stream) {
  Stream& rows = streams_[stream];
  for (const Position position : rows.positions) events_.erase(position);
  rows = {.usage = std::move(rows.usage)};
  jobs_.remove(stream);
  studies_.remove(stream);
  std::erase_if(routes_, [&](const auto& item) { return item.second.stream == stream && item.first != stream; });
}

int64_t MemoryStore::log_bytes() const {
  const std::lock_guard lock(mutex_);
  size_t bytes = 0;
  for (const auto& [position, event] : events_) bytes += dump(event.body).size();
  return static_cast<int64_t>(bytes);
}

const MemoryStore::Stream& MemoryStore::stream_named(const std::string& name) const {
  static const Stream kNone;
  const auto found = streams_.find(name);
  return found == streams_.end() ? kNone : found->second;
}

Head MemoryStore::head() const {
  const std::lock_guard lock(mutex_);
  return events_.empty() ? Head{} : Head{events_.rbegin()->first, events_.rbegin()->second.time};
}

std::vector<Event> MemoryStore::events(Position after, size_t limit) const {
  const std::lock_guard lock(mutex_);
  std::vector<Event> page;
  for (auto next = events_.upper_bound(after); next != events_.end() && page.size() < limit; ++next)
    page.push_back(next->second);
  return page;
}

std::vector<Event> MemoryStore::stream_events(const std::string& stream, Position after, size_t limit) const {
  const std::lock_guard lock(mutex_);
  const auto& positions = stream_named(stream).positions;
  std::vector<Event> page;
  for (auto next = std::ranges::upper_bound(positions, after); next != positions.end() && page.size() < limit; ++next) {
    page.push_back(events_.at(*next));
  }
  return page;
}

std::optional<Snapshot> MemoryStore::snapshot(const std::string& stream) const {
  const std::lock_guard lock(mutex_);
  return stream_named(stream).snapshot;
}

std::optional<Route> MemoryStore::route(const std::string& uid) const {
  const std::lock_guard lock(mutex_);
  const auto found = routes_.find(uid);
  return found == routes_.end() ? std::nullopt : std::optional(found->second);
}

std::vector<std::string> MemoryStore::present_uids(const std::string& kind, const std::string& ns) const {
  const std::lock_guard lock(mutex_);
  std::vector<std::string> uids;
  for (const auto& [uid, row] : routes_) {
    if (!row.gone && row.kind == kind && (ns.empty() || row.ns == ns)) uids.push_back(uid);
  }
  return uids;
}

StringMap MemoryStore::resources() const {
  const std::lock_guard lock(mutex_);
  return resources_;
}

StringMap MemoryStore::cursors() const {
  const std::lock_guard lock(mutex_);
  return cursors_;
}

std::vector<std::string> MemoryStore::live_streams() const {
  std::vector<std::string> streams;
  for (const JobRow& row : jobs({.live_only = true, .limit = SIZE_MAX})) streams.push_back(row.stream);
  return streams;
}

void MemoryStore::Table::put(const JobRow& row) {
  const JobRow earlier = std::exchange(rows[row.stream], row);
  JobRow& kept = rows[row.stream];
  std::ranges::copy_if(earlier.nodes, std::back_inserter(kept.nodes),
                       [&](const std::string& node) { return std::ranges::count(row.nodes, node) == 0; });
  std::ranges::copy_if(earlier.failures, std::inserter(kept.failures, kept.failures.begin()),
                       [&](const FailureRow& failure) { return failure.attempt < row.failures_from; });
  kept.failures_from = 0;
  by_name[{row.ns, row.name}].insert(row.stream);
}

void MemoryStore::Table::remove(const std::string& stream) {
  if (const auto row = rows.extract(stream)) by_name[{row.mapped().ns, row.mapped().name}].erase(stream);
}

std::vector<JobRow> MemoryStore::Table::select(const JobQuery& query) const {
  std::vector<JobRow> found;
  const auto consider = [&](const JobRow& row) {
    if (!matches(row, query)) return;
    found.push_back(row);
    found.back().nodes.clear();
    found.back().failures.clear();
  };
  if (!query.uid.empty()) {
    if (rows.contains(query.uid)) consider(rows.at(query.uid));
  } else if (query.ns.empty() || query.name.empty()) {
    for (const auto& [stream, row] : rows) consider(row);
  } else if (const auto named = by_name.find({query.ns, query.name}); named != by_name.end()) {
    for (const auto& stream : named->second) consider(rows.at(stream));
  }
  std::ranges::sort(found, {}, order_of);
  if (query.newest_first) std::ranges::reverse(found);
  found.resize(std::min(found.size(), query.limit));
  return found;
}

std::vector<JobRow> MemoryStore::jobs(const JobQuery& query) const {
  const std::lock_guard lock(mutex_);
  return jobs_.select(query);
}

std::vector<StudyRow> MemoryStore::studies(const JobQuery& query) const {
  const std::lock_guard lock(mutex_);
  return studies_.select(query);
}

std::vector<TrialRow> MemoryStore::trials(const TrialQuery& query) const {
  const std::lock_guard lock(mutex_);
  const Stream& stream = stream_named(query.study);
  std::set<int64_t> numbers;
  for (auto next = stream.trials_by_change.upper_bound(query.changed_after); next != stream.trials_by_change.end();
       ++next)
    numbers.insert(next->second.begin(), next->second.end());
  std::vector<TrialRow> rows;
  for (const int64_t number : numbers) {
    const TrialRow& row = stream.trials.at(number);
    if (number > query.above_number && (query.name.empty() || row.name == query.name)) rows.push_back(row);
  }
  return rows;
}

void MemoryStore::usage(const UsageQuery& query, const std::function<void(const UsageRow&)>& visit) const {
  const std::lock_guard lock(mutex_);
  for (const auto& [name, stream] : streams_) {
    if (!query.stream.empty() && name != query.stream) continue;
    for (const auto& [attempt, row] : stream.usage) {
      if (query.scope.admits(row.ns, row.created_at, row.kind) && (query.ns.empty() || row.ns == query.ns) &&
          row.ended >= query.since && row.began < query.until)
        visit(row);
    }
  }
}

std::map<std::string, int64_t> MemoryStore::tallies() const {
  const std::lock_guard lock(mutex_);
  return tallies_;
}

std::vector<JobCount> MemoryStore::job_counts() const { return counts_of(jobs({.deleted = false, .limit = SIZE_MAX})); }

std::vector<JobCount> MemoryStore::study_counts() const {
  return counts_of(studies({.deleted = false, .limit = SIZE_MAX}));
}

std::vector<std::string> MemoryStore::namespaces() const {
  const std::lock_guard lock(mutex_);
  std::set<std::string> names;
  for (const Table* table : {&jobs_, &studies_}) {
    for (const auto& [stream, row] : table->rows) names.insert(row.ns);
  }
  return {names.begin(), names.end()};
}

std::vector<FailureRow> MemoryStore::failures(const FailureQuery& query) const {
  const std::lock_guard lock(mutex_);
  std::vector<FailureRow> rows;
  for (const auto& [stream, job] : jobs_.rows) {
    if (!query.scope.admits(job.ns, job.created_at, job.kind)) continue;
    for (const FailureRow& row : job.failures) {
      if ((query.node.empty() || row.node == query.node) && row.time >= query.since) rows.push_back(row);
    }
  }
  std::ranges::stable_sort(rows, std::greater(), &FailureRow::time);
  rows.resize(std::min(rows.size(), query.limit));
  return rows;
}

std::vector<TimelineRow> MemoryStore::timeline(const std::string& stream, Position until) const {
  const std::lock_guard lock(mutex_);
  std::vector<TimelineRow> rows = stream_named(stream).timeline;
  std::erase_if(rows, [&](const TimelineRow& row) { return row.position > until; });
  return rows;
}

std::vector<CurveRow> MemoryStore::curves(const std::string& stream, const std::string& name, Position until) const {
  const std::lock_guard lock(mutex_);
  std::vector<CurveRow> rows = stream_named(stream).curves;
  std::erase_if(rows, [&](const CurveRow& row) { return row.position > until || (!name.empty() && row.name != name); });
  std::ranges::sort(rows);
  return rows;
}

}  // namespace trainledger::storage
