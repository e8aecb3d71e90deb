#include "storage/sql/sql_store.h"

#include <fmt/core.h>

#include <set>

#include "services/json/reading.h"
#include "storage/sql/log.h"
#include "storage/sql/tables.h"

namespace trainledger::storage::sql {
namespace {

// A WHERE clause that grows with the filters that are set.
struct Filter {
  std::string sql = " WHERE 1 = 1";
  std::vector<Value> values;
  std::string scope_json;

  void add(std::string_view clause, std::initializer_list<Value> arguments = {}) {
    sql.append(" AND ").append(clause);
    values.insert(values.end(), arguments);
  }
  void add_if_set(std::string_view clause, const std::string& value) {
    if (!value.empty()) add(clause, {value});
  }
  void add_scope(const Scope& scope, const Dialect& dialect) {
    if (scope.everything) return;
    scope_json = dump(scope.namespaces);
    add(fmt::format("EXISTS (SELECT 1 FROM {} WHERE key IN (namespace, kind || '/' || namespace, kind || '/') AND "
                    "CAST(value AS BIGINT) <= created_at)",
                    dialect.scope_entries),
        {scope_json});
  }
};

template <class T>
std::vector<T> select(Connection& db, const std::string& sql, const std::vector<Value>& values,
                      const std::function<T(const Row&)>& read) {
  std::vector<T> rows;
  db.query(sql, values, [&](const Row& row) {
    rows.push_back(read(row));
    return true;
  });
  return rows;
}

std::vector<std::string> select_text(Connection& db, const std::string& sql, const std::vector<Value>& values = {}) {
  return select<std::string>(db, sql, values, [](const Row& row) { return row.text(0); });
}

StringMap select_map(Connection& db, const std::string& sql) {
  StringMap pairs;
  db.query(sql, {}, [&](const Row& row) { return pairs.emplace(row.text(0), row.text(1)).second; });
  return pairs;
}

std::vector<JobCount> count_rows(Connection& db, const std::string& table) {
  return select<JobCount>(
      db,
      "SELECT namespace, kind, phase, count(*) FROM " + table + " WHERE deleted = 0 GROUP BY 1, 2, 3 ORDER BY 1, 2, 3",
      {}, [](const Row& row) { return JobCount{row.text(0), row.text(1), row.text(2), row.integer(3)}; });
}

// The tag whose jobs are walked in place of an index; empty for none.
std::string leading_tag(std::string_view table, const JobQuery& query) {
  if (table != "jobs" || !query.uid.empty() || !query.name.empty()) return "";
  if (!query.tag.empty()) return user_tag(query.tag);
  return query.node.empty() ? query.selector.required_label() : node_tag(query.node);
}

// SQLite has no statistics to choose an index by, so all but the likely narrowest filter are hidden from it.
void add_job_filters(Filter& filter, std::string_view table, const JobQuery& query) {
  filter.add_if_set("stream = ?", query.uid);
  filter.add_if_set(query.live_only && query.name.empty() ? "namespace || '' = ?" : "namespace = ?", query.ns);
  filter.add_if_set("name = ?", query.name);
  filter.add_if_set("replace(name, ?, '') <> name", query.search);  // Unlike LIKE, it has no wildcards.
  bool narrowed = !query.uid.empty() || !query.ns.empty() || query.live_only || query.changed_since != 0;
  if (query.deleted == false && query.name.empty() && !query.live_only && query.changed_since == 0) {
    filter.add("deleted = 0");
    narrowed = true;
  } else if (query.deleted) {
    filter.add("+deleted = ?", {int64_t{*query.deleted}});
  }
  const std::string_view phase = query.phase ? name_of(*query.phase) : "";
  for (const auto& [column, value] : {std::pair("phase", phase), {"runtime", query.runtime}, {"kind", query.kind}}) {
    if (!value.empty())
      filter.add(fmt::format("{}{} = ?", column, std::exchange(narrowed, true) ? " || ''" : ""), {value});
  }
  if (query.live_only) filter.add("live = 1");
  if (query.changed_since != 0)
    filter.add(
        fmt::format("first_position IN (SELECT first_position FROM {} WHERE live = 0 AND changed_at >= ?)", table),
        {query.changed_since});
}

}  // namespace

std::shared_ptr<Connection> SqlStore::reader() const {
  std::unique_ptr<Connection> connection;
  if (const std::lock_guard lock(mutex_); !idle_.empty()) {
    connection = std::move(idle_.back());
    idle_.pop_back();
  }
  if (!connection) connection = connect_to_read();
  return {connection.release(), [this](Connection* used) {
            std::unique_ptr<Connection> returned(used);
            const std::lock_guard lock(mutex_);
            if (idle_.size() < dialect_.idle_readers) idle_.push_back(std::move(returned));
          }};
}

void SqlStore::close_readers() {
  const std::lock_guard lock(mutex_);
  idle_.clear();
}

Head SqlStore::head() const {
  const auto rows = select<Head>(*reader(), "SELECT position, time FROM head", {},
                                 [](const Row& row) { return Head{row.integer(0), row.integer(1)}; });
  return rows.empty() ? Head{} : rows.front();
}

int64_t SqlStore::log_bytes() const { return reader()->integer("SELECT bytes FROM head"); }

std::vector<LogRecord> SqlStore::events(Position after, size_t limit) const {
  return read_log(*reader(), log_format, after, limit);
}

std::vector<LogRecord> SqlStore::stream_events(const std::string& stream, Position after, size_t limit) const {
  return read_stream(*reader(), log_format, stream, after, limit);
}

std::optional<Route> SqlStore::route(const std::string& uid) const {
  const auto rows = select<Route>(
      *reader(),
      "SELECT coalesce(streams.uid, routes.uid), kind, namespace, version, gone FROM routes LEFT JOIN streams ON id = "
      "stream WHERE routes.uid = ?",
      {uid},
      [](const Row& row) { return Route{row.text(0), row.text(1), row.text(2), row.integer(3), row.integer(4) != 0}; });
  return rows.empty() ? std::nullopt : std::optional(rows.front());
}

std::vector<std::string> SqlStore::present_uids(const std::string& kind, const std::string& ns) const {
  Filter filter;
  filter.add("gone = 0 AND kind = ?", {kind});
  filter.add_if_set("namespace = ?", ns);
  return select_text(*reader(), "SELECT uid FROM routes" + filter.sql + " ORDER BY uid", filter.values);
}

StringMap SqlStore::resources() const { return select_map(*reader(), "SELECT key, object FROM resources"); }

StringMap SqlStore::cursors() const { return select_map(*reader(), "SELECT name, value FROM cursors"); }

std::vector<std::string> SqlStore::live_streams() const {
  return select_text(*reader(), "SELECT stream FROM jobs WHERE live = 1 ORDER BY created_at, first_position");
}

template <class Row, class Match>
void SqlStore::mend(std::vector<Row>& rows, std::string Row::* stream, std::string Row::* text,
                    std::vector<Row> Commit::* table, Match match) const {
  Commit replayed;
  std::string replayed_stream;
  for (Row& row : rows) {
    if (!replay_rows || (!has_stale_rows && is_json(row.*text))) continue;
    if (std::exchange(replayed_stream, row.*stream) != row.*stream) replayed = replay_rows(row.*stream);
    const auto found = std::ranges::find(replayed.*table, row.*match, match);
    if (found == (replayed.*table).end()) reader()->damaged(fmt::format("a row of {} cannot be read", row.*stream));
    row.*text = std::move((*found).*text);
  }
}

std::vector<JobRow> SqlStore::jobs(const JobQuery& query) const {
  auto rows = select_rows("jobs", query);
  mend(rows, &JobRow::stream, &JobRow::view, &Commit::jobs, &JobRow::stream);
  return rows;
}

std::vector<StudyRow> SqlStore::studies(const JobQuery& query) const {
  auto rows = select_rows("studies", query);
  mend(rows, &StudyRow::stream, &StudyRow::view, &Commit::studies, &StudyRow::stream);
  return rows;
}

// Labels are matched here, so with a selector the database is asked page by page.
std::vector<JobRow> SqlStore::select_rows(std::string_view table, const JobQuery& query) const {
  constexpr size_t kPage = 2000;
  const std::string tag = leading_tag(table, query), node = node_tag(query.node), noted = user_tag(query.tag);
  const auto [age, place] =
      tag.empty() ? std::pair("created_at", "first_position") : std::pair("job_created_at", "job");
  std::vector<JobRow> rows;
  auto after = query.after;
  for (size_t wanted = 0, read = 0; read == wanted && rows.size() < query.limit;) {
    Filter filter;
    filter.add_scope(query.scope, dialect_);
    add_job_filters(filter, table, query);
    filter.add_if_set("job = first_position AND tag = ?", tag);
    for (const std::string* other : {&node, &noted}) {
      if (other->size() > 1 && *other != tag)
        filter.add(
            "EXISTS (SELECT 1 FROM job_tags WHERE job = first_position AND job_created_at = created_at AND tag = ?)",
            {*other});
    }
    if (query.since != 0) filter.add(fmt::format("{} >= ?", age), {query.since});
    if (query.until != 0) filter.add(fmt::format("{} < ?", age), {query.until});
    if (after)
      filter.add(fmt::format("({}, {}) {} (?, ?)", age, place, query.newest_first ? "<" : ">"),
                 {after->first, after->second});
    wanted = query.selector.empty() ? std::min<size_t>(query.limit, INT32_MAX) : kPage;
    read = 0;
    filter.values.emplace_back(static_cast<int64_t>(wanted));
    const std::string sql = fmt::format(
        "SELECT stream, first_position, created_at, kind, namespace, name, phase, runtime, labels, deleted, live, "
        "view, changed_at "
        "FROM {0}{1}{2} ORDER BY {3} {5}, {4} {5} LIMIT ?",
        tag.empty() ? "" : "job_tags CROSS JOIN ", table, filter.sql, age, place, query.newest_first ? "DESC" : "ASC");
    reader()->query(sql, filter.values, [&](const Row& row) {
      ++read;
      after = {row.integer(2), row.integer(1)};
      StringMap labels = string_map(try_parse_json(row.view(8)).value_or(nullptr));
      if (query.selector.matches(labels)) {
        rows.push_back({row.text(0),
                        row.integer(1),
                        row.integer(2),
                        row.text(3),
                        row.text(4),
                        row.text(5),
                        enum_named<Phase>(row.view(6)).value_or(Phase::kPending),
                        row.text(7),
                        std::move(labels),
                        row.integer(9) != 0,
                        row.integer(10) != 0,
                        row.text(11),
                        {},
                        {},
                        row.integer(12)});
      }
      return rows.size() < query.limit;
    });
  }
  return rows;
}

std::vector<JobCount> SqlStore::job_counts() const { return count_rows(*reader(), "jobs"); }

std::vector<JobCount> SqlStore::study_counts() const { return count_rows(*reader(), "studies"); }

// The tallies and the usage ledger outlast pruned jobs, and so must the right to see them.
std::vector<std::string> SqlStore::namespaces() const {
  std::set<std::string> found;
  for (const char* table : {"jobs", "studies", "usage"}) {
    // From each to the next, where DISTINCT would read a whole index.
    const std::string steps = fmt::format(
        "WITH RECURSIVE steps(seen) AS (SELECT min(namespace) FROM {0} UNION ALL SELECT (SELECT min(namespace) FROM "
        "{0} WHERE namespace > seen) FROM steps WHERE seen IS NOT NULL) SELECT seen FROM steps WHERE seen IS NOT NULL",
        table);
    for (std::string& ns : select_text(*reader(), steps)) found.insert(std::move(ns));
  }
  return {found.begin(), found.end()};
}

std::vector<FailureRow> SqlStore::failures(const FailureQuery& query) const {
  Filter filter;
  filter.add_scope(query.scope, dialect_);
  filter.add_if_set("node = ?", query.node);
  filter.add("time >= ?", {query.since});
  filter.values.emplace_back(static_cast<int64_t>(query.limit));
  return select<FailureRow>(*reader(),
                            "SELECT stream, attempt, namespace, name, created_at, node, class, reason, time FROM "
                            "failures JOIN jobs ON job = first_position" +
                                filter.sql + " ORDER BY time DESC, stream, attempt LIMIT ?",
                            filter.values, [](const Row& row) {
                              return FailureRow{row.text(0), row.integer(1), row.text(2), row.text(3),   row.integer(4),
                                                row.text(5), row.text(6),    row.text(7), row.integer(8)};
                            });
}

std::vector<TrialRow> SqlStore::trials(const TrialQuery& query) const {
  Filter filter;
  filter.add("study = ?", {query.study});
  filter.add_if_set("name = ?", query.name);
  if (query.changed_after != 0) filter.add("position > ?", {query.changed_after});
  if (query.above_number != 0) filter.add("number > ?", {query.above_number});
  // The plus keeps the planner from walking every trial for the sake of their order.
  const bool narrow = query.changed_after != 0 || !query.name.empty();
  auto rows = select<TrialRow>(*reader(),
                               "SELECT number, name, position, view FROM trials" + filter.sql +
                                   (narrow ? " ORDER BY +number" : " ORDER BY number"),
                               filter.values, [&](const Row& row) {
                                 return TrialRow{query.study, row.integer(0), row.text(1), row.integer(2), row.text(3)};
                               });
  mend(rows, &TrialRow::study, &TrialRow::view, &Commit::trials, &TrialRow::number);
  return rows;
}

void SqlStore::usage(const UsageQuery& query, const std::function<void(const UsageRow&)>& visit) const {
  Filter filter;
  filter.add_scope(query.scope, dialect_);
  filter.add_if_set("namespace = ?", query.ns);
  filter.add_if_set("stream = ?", query.stream);
  filter.add("ended >= ? AND began < ?", {query.since, query.until});
  reader()->query("SELECT stream, attempt, namespace, kind, created_at, began, ended, record FROM usage" + filter.sql +
                      " ORDER BY stream, attempt",
                  filter.values, [&](const Row& row) {
                    visit({row.text(0), row.integer(1), row.text(2), row.text(3), row.integer(4), row.integer(5),
                           row.integer(6), row.text(7)});
                    return true;
                  });
}

std::map<std::string, int64_t> SqlStore::tallies() const {
  std::map<std::string, int64_t> sums;
  reader()->query("SELECT key, value FROM tallies", {},
                  [&](const Row& row) { return sums.emplace(row.text(0), row.integer(1)).second; });
  return sums;
}

}  // namespace trainledger::storage::sql
