#include "storage/memory_store.h"

#include <algorithm>
#include <set>

#include "services/model/error.h"

namespace trainledger::storage {
namespace {

std::pair<Millis, Position> order_of(const JobRow& row) { return {row.created_at, row.first_position}; }

bool matches(const JobRow& row, const JobQuery& query) {
  const auto is = [](const std::string& wanted, const std::string& value) { return wanted.empty() || wanted == value; };
  const bool on_later_page =
      !query.after || (query.newest_first ? order_of(row) < *query.after : order_of(row) > *query.after);
  return on_later_page && query.scope.admits(row.ns, row.created_at) && is(query.uid, row.stream) &&
         is(query.ns, row.ns) && is(query.name, row.name) && is(query.kind, row.kind) && is(query.phase, row.phase) &&
         is(query.runtime, row.runtime) && (query.node.empty() || std::ranges::count(row.nodes, query.node) > 0) &&
         query.selector.matches(row.labels) && query.deleted.value_or(row.deleted) == row.deleted &&
         (row.live || !query.live_only) && row.created_at >= query.since &&
         (query.until == 0 || row.created_at < query.until);
}

}  // namespace

void MemoryStore::append(const Commit& commit) {
  const std::lock_guard lock(mutex_);
  auto expected = static_cast<Position>(events_.size());
  for (const Event& event : commit.events) {
    if (event.position != ++expected)
      throw Error(Code::kConflict, "an event's position does not follow the head of the log");
  }
  for (const Event& event : commit.events) {
    events_.push_back(event);
    streams_[event.stream].positions.push_back(event.position);
  }
  for (const auto& row : commit.jobs) jobs_[row.stream] = row;
  for (const auto& row : commit.timeline) streams_[row.stream].timeline.push_back(row);
  for (const auto& row : commit.curves) streams_[row.stream].curves.push_back(row);
  for (const auto& row : commit.snapshots) streams_[row.stream].snapshot = row;
  for (const auto& [uid, row] : commit.routes) routes_[uid] = row;
  for (const auto& [name, value] : commit.cursors) cursors_[name] = value;
  for (const auto& [key, object] : commit.resources) {
    resources_[key] = object;
    if (object.empty()) resources_.erase(key);
  }
}

const MemoryStore::Stream& MemoryStore::stream_named(const std::string& name) const {
  static const Stream kNone;
  const auto found = streams_.find(name);
  return found == streams_.end() ? kNone : found->second;
}

Head MemoryStore::head() const {
  const std::lock_guard lock(mutex_);
  return events_.empty() ? Head{} : Head{events_.back().position, events_.back().time};
}

std::vector<Event> MemoryStore::events(Position after, size_t limit) const {
  const std::lock_guard lock(mutex_);
  std::vector<Event> page;
  for (auto i = static_cast<size_t>(after); i < events_.size() && page.size() < limit; ++i) page.push_back(events_[i]);
  return page;
}

std::vector<Event> MemoryStore::stream_events(const std::string& stream, Position after, size_t limit) const {
  const std::lock_guard lock(mutex_);
  const auto& positions = stream_named(stream).positions;
  std::vector<Event> page;
  for (auto next = std::ranges::upper_bound(positions, after); next != positions.end() && page.size() < limit; ++next) {
    page.push_back(events_[*next - 1]);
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

std::vector<JobRow> MemoryStore::jobs(const JobQuery& query) const {
  const std::lock_guard lock(mutex_);
  std::vector<JobRow> rows;
  for (const auto& [stream, row] : jobs_) {
    if (!matches(row, query)) continue;
    rows.push_back(row);
    rows.back().nodes.clear();
    rows.back().failures.clear();
  }
  std::ranges::sort(rows, {}, order_of);
  if (query.newest_first) std::ranges::reverse(rows);
  rows.resize(std::min(rows.size(), query.limit));
  return rows;
}

std::vector<JobCount> MemoryStore::job_counts() const {
  std::map<JobCount, int64_t> totals;
  for (const JobRow& row : jobs({.deleted = false, .limit = SIZE_MAX})) ++totals[{row.ns, row.kind, row.phase}];
  std::vector<JobCount> counts;
  counts.reserve(totals.size());
  for (const auto& [group, total] : totals) counts.push_back({group.ns, group.kind, group.phase, total});
  return counts;
}

std::vector<std::string> MemoryStore::namespaces() const {
  const std::lock_guard lock(mutex_);
  std::set<std::string> names;
  for (const auto& [stream, row] : jobs_) names.insert(row.ns);
  return {names.begin(), names.end()};
}

std::vector<FailureRow> MemoryStore::failures(const FailureQuery& query) const {
  const std::lock_guard lock(mutex_);
  std::vector<FailureRow> rows;
  for (const auto& [stream, job] : jobs_) {
    if (!query.scope.admits(job.ns, job.created_at)) continue;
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
