#include "storage/sqlite/sqlite_store.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/file.h>
#include <unistd.h>

#include <cstring>
#include <filesystem>
#include <mutex>

#include "services/model/error.h"
#include "storage/sqlite/format.h"

namespace trainledger::storage {
namespace {

using sqlite::Connection;
using sqlite::Row;
using sqlite::Value;

// Held on the database file itself, so that no second name for it gets around the lock.
class WriterLock {
 public:
  explicit WriterLock(const std::string& path) : file_(::open(path.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0600)) {
    if (file_ < 0)
      throw Error(Code::kBadRequest, fmt::format("cannot open the store {}: {}", path, std::strerror(errno)));
    if (::flock(file_, LOCK_EX | LOCK_NB) == 0) return;
    ::close(file_);
    throw Error(Code::kConflict,
                fmt::format("the store {} is in use by another trainledger process; send it your jobs with "
                            "`trainledger apply`, or choose another --store",
                            path));
  }
  WriterLock(const WriterLock&) = delete;
  WriterLock& operator=(const WriterLock&) = delete;
  ~WriterLock() { ::close(file_); }

 private:
  int file_;
};

// A WHERE clause that grows with the filters that are set.
struct Filter {
  std::string sql = " WHERE 1";
  std::vector<Value> values;
  std::string scope_json;

  void add(std::string_view clause, std::initializer_list<Value> arguments = {}) {
    sql.append(" AND ").append(clause);
    values.insert(values.end(), arguments);
  }
  void add_if_set(std::string_view clause, const std::string& value) {
    if (!value.empty()) add(clause, {value});
  }
  void add_scope(const Scope& scope) {
    if (scope.everything) return;
    scope_json = dump(scope.namespaces);
    add("EXISTS (SELECT 1 FROM json_each(?) WHERE key IN (namespace, kind || '/' || namespace, kind || '/') AND value "
        "<= created_at)",
        {scope_json});
  }
};

void write_row(Connection& db, const std::string& table, const JobRow& job) {
  db.run("INSERT INTO " + table +
             " VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?) ON CONFLICT (first_position) DO UPDATE SET "
             "changed_at = excluded.changed_at, phase = excluded.phase, deleted = excluded.deleted, live = "
             "excluded.live, labels = excluded.labels, view = "
             "excluded.view",
         {job.first_position, job.stream, job.created_at, job.kind, job.ns, job.name, job.phase, job.runtime,
          int64_t{job.deleted}, int64_t{job.live}, dump(job.labels), job.view, job.changed_at});
}

void write_job(Connection& db, const JobRow& job) {
  write_row(db, "jobs", job);
  for (const auto& node : job.nodes)
    db.run("INSERT OR IGNORE INTO job_nodes VALUES (?, ?)", {node, job.first_position});
  db.run("DELETE FROM failures WHERE job = ?", {job.first_position});
  for (const auto& row : job.failures) {
    db.run("INSERT INTO failures VALUES (?, ?, ?, ?, ?, ?)",
           {job.first_position, row.attempt, row.node, row.failure_class, row.reason, row.time});
  }
}

void write_events(Connection& db, const std::vector<Event>& events) {
  if (events.empty()) return;
  Position expected = db.integer("SELECT position FROM head");
  for (const Event& event : events) {
    if (event.position != ++expected)
      throw Error(Code::kConflict, "an event's position does not follow the head of the log");
    const std::string body = dump(event.body);
    const std::string_view type = name_of(event.type);
    const int64_t sum =
        sqlite::checksum({event.position, event.time, event.stream, type, event.version, event.actor, body});
    db.run("INSERT INTO events VALUES (?, ?, ?, ?, ?, ?, ?, ?)",
           {event.position, event.time, event.stream, type, event.version, event.actor, body, sum});
  }
  db.run("UPDATE head SET position = ?, time = ?", {expected, events.back().time});
}

class SqliteStore final : public Store {
 public:
  SqliteStore(std::string path, Access access) : path_(std::move(path)) {
    if (access == Access::kWrite) {
      lock_.emplace(path_);
    } else if (!std::filesystem::is_regular_file(path_)) {
      throw Error(Code::kBadRequest, fmt::format("there is no store at {}", path_));
    }
    inspect(access);
    if (access != Access::kWrite) return;
    writer_.emplace(path_, /*writable=*/true);
    writer_->run_script("PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA journal_size_limit = 67108864");
    sqlite::migrate(*writer_);
  }

  void append(const Commit& commit) override {
    if (!writer_) throw Error(Code::kForbidden, fmt::format("the store {} is open for reading only", path_));
    Connection& db = *writer_;
    db.transaction("BEGIN IMMEDIATE", [&] {
      write_events(db, commit.events);
      for (const auto& stream : commit.cleared) {
        db.run("DELETE FROM timeline WHERE stream = ?", {stream});
        db.run("DELETE FROM curves WHERE stream = ?", {stream});
      }
      if (commit.clears_tallies) db.run("DELETE FROM tallies");
      for (const auto& [key, amount] : commit.tallies)
        db.run(
            "INSERT INTO tallies VALUES (?, ?) ON CONFLICT (key) DO UPDATE SET value = tallies.value + excluded.value",
            {key, amount});
      for (const auto& job : commit.jobs) write_job(db, job);
      for (const auto& study : commit.studies) write_row(db, "studies", study);
      for (const auto& row : commit.trials)
        db.run("REPLACE INTO trials VALUES (?, ?, ?, ?, ?)", {row.study, row.number, row.name, row.position, row.view});
      for (const auto& row : commit.usage) {
        db.run("DELETE FROM usage WHERE stream = ? AND attempt >= ?", {row.stream, row.attempt});
        db.run("INSERT INTO usage VALUES (?, ?, ?, ?, ?, ?, ?, ?)",
               {row.stream, row.attempt, row.ns, row.kind, row.created_at, row.began, row.ended, row.record});
      }
      for (const auto& row : commit.timeline)
        db.run("INSERT INTO timeline VALUES (?, ?, ?)", {row.stream, row.position, row.entries});
      for (const auto& row : commit.curves) {
        db.run("INSERT INTO curves VALUES (?, ?, ?, ?, ?)",
               {row.stream, row.name, row.source, row.position, row.points});
      }
      for (const auto& row : commit.snapshots) {
        db.run("REPLACE INTO snapshots VALUES (?, ?, ?, ?, ?)",
               {row.stream, row.position, row.reducer_version, row.state,
                sqlite::checksum({row.stream, row.position, row.state})});
      }
      for (const auto& [uid, row] : commit.routes) {
        db.run("REPLACE INTO routes VALUES (?, ?, ?, ?, ?, ?)",
               {uid, row.stream, row.kind, row.ns, row.version, int64_t{row.gone}});
      }
      for (const auto& [key, object] : commit.resources) {
        db.run("DELETE FROM resources WHERE key = ?", {key});
        if (!object.empty()) db.run("INSERT INTO resources VALUES (?, ?)", {key, object});
      }
      for (const auto& [name, value] : commit.cursors) db.run("REPLACE INTO cursors VALUES (?, ?)", {name, value});
    });
  }

  Head head() const override {
    return first(select<Head>("SELECT position, time FROM head", {},
                              [](const Row& row) { return Head{row.integer(0), row.integer(1)}; }))
        .value_or(Head{});
  }

  std::vector<Event> events(Position after, size_t limit) const override {
    return select_events("position > ?", {after, static_cast<int64_t>(limit)});
  }

  std::vector<Event> stream_events(const std::string& stream, Position after, size_t limit) const override {
    return select_events("stream = ? AND position > ?", {stream, after, static_cast<int64_t>(limit)});
  }

  // A snapshot only saves time, so one that fails its checksum is passed over.
  std::optional<Snapshot> snapshot(const std::string& stream) const override {
    std::optional<Snapshot> found;
    reader()->query("SELECT position, reducer_version, state, checksum FROM snapshots WHERE stream = ?", {stream},
                    [&](const Row& row) {
                      if (sqlite::checksum({stream, row.integer(0), row.view(2)}) == row.integer(3)) {
                        found = {stream, row.integer(0), static_cast<int>(row.integer(1)), row.text(2)};
                      }
                      return false;
                    });
    return found;
  }

  std::optional<Route> route(const std::string& uid) const override {
    return first(select<Route>(
        "SELECT stream, kind, namespace, version, gone FROM routes WHERE uid = ?", {uid}, [](const Row& row) {
          return Route{row.text(0), row.text(1), row.text(2), row.integer(3), row.integer(4) != 0};
        }));
  }

  std::vector<std::string> present_uids(const std::string& kind, const std::string& ns) const override {
    return select_text(
        "SELECT uid FROM routes WHERE gone = 0 AND kind = ?1 AND (?2 = '' OR namespace = ?2) ORDER BY uid", {kind, ns});
  }

  StringMap resources() const override { return select_map("SELECT key, object FROM resources"); }
  StringMap cursors() const override { return select_map("SELECT name, value FROM cursors"); }

  std::vector<std::string> live_streams() const override {
    return select_text("SELECT stream FROM jobs WHERE live = 1 ORDER BY created_at, first_position", {});
  }

  std::vector<JobRow> jobs(const JobQuery& query) const override { return select_rows("jobs", query); }
  std::vector<StudyRow> studies(const JobQuery& query) const override { return select_rows("studies", query); }

  std::vector<TrialRow> trials(const TrialQuery& query) const override {
    Filter filter;
    filter.add("study = ?", {query.study});
    filter.add_if_set("name = ?", query.name);
    if (query.changed_after != 0) filter.add("position > ?", {query.changed_after});
    if (query.above_number != 0) filter.add("number > ?", {query.above_number});
    // The plus keeps the planner from walking every trial for the sake of their order.
    const bool narrow = query.changed_after != 0 || !query.name.empty();
    return select<TrialRow>("SELECT number, name, position, view FROM trials" + filter.sql +
                                (narrow ? " ORDER BY +number" : " ORDER BY number"),
                            filter.values, [&](const Row& row) {
                              return TrialRow{query.study, row.integer(0), row.text(1), row.integer(2), row.text(3)};
                            });
  }

  void usage(const UsageQuery& query, const std::function<void(const UsageRow&)>& visit) const override {
    Filter filter;
    filter.add_scope(query.scope);
    filter.add_if_set("namespace = ?", query.ns);
    filter.add_if_set("stream = ?", query.stream);
    filter.add("ended >= ? AND began < ?", {query.since, query.until});
    reader()->query("SELECT stream, attempt, namespace, kind, created_at, began, ended, record FROM usage" +
                        filter.sql + " ORDER BY stream, attempt",
                    filter.values, [&](const Row& row) {
                      visit({row.text(0), row.integer(1), row.text(2), row.text(3), row.integer(4), row.integer(5),
                             row.integer(6), row.text(7)});
                      return true;
                    });
  }

  std::map<std::string, int64_t> tallies() const override {
    const auto pairs = select<std::pair<std::string, int64_t>>(
        "SELECT key, value FROM tallies", {}, [](const Row& row) { return std::pair(row.text(0), row.integer(1)); });
    return {pairs.begin(), pairs.end()};
  }

  std::optional<Room> room() const override {
    std::error_code failure;
    const auto space = std::filesystem::space(path_, failure);
    return failure ? std::nullopt
                   : std::optional(Room{static_cast<int64_t>(space.available), static_cast<int64_t>(space.capacity)});
  }

  std::vector<JobRow> select_rows(std::string_view table, const JobQuery& query) const {
    Filter filter;
    filter.add_scope(query.scope);
    filter.add_if_set("stream = ?", query.uid);
    filter.add_if_set("namespace = ?", query.ns);
    filter.add_if_set("name = ?", query.name);
    filter.add_if_set("kind = ?", query.kind);
    filter.add_if_set("phase = ?", query.phase);
    filter.add_if_set("runtime = ?", query.runtime);
    filter.add_if_set("first_position IN (SELECT job FROM job_nodes WHERE node = ?)", query.node);
    if (query.deleted) filter.add("+deleted = ?", {int64_t{*query.deleted}});
    if (query.live_only) filter.add("live = 1");
    if (query.changed_since != 0)
      filter.add(
          fmt::format("first_position IN (SELECT first_position FROM {} WHERE live = 0 AND changed_at >= ?)", table),
          {query.changed_since});
    if (query.since != 0) filter.add("created_at >= ?", {query.since});
    if (query.until != 0) filter.add("created_at < ?", {query.until});
    if (query.after) {
      filter.add(fmt::format("(created_at, first_position) {} (?, ?)", query.newest_first ? "<" : ">"),
                 {query.after->first, query.after->second});
    }
    const std::string sql = fmt::format(
        "SELECT stream, first_position, created_at, kind, namespace, name, phase, runtime, labels, deleted, live, "
        "view, changed_at "
        "FROM {2}{0} ORDER BY created_at {1}, first_position {1}",
        filter.sql, query.newest_first ? "DESC" : "ASC", table);
    std::vector<JobRow> rows;
    reader()->query(sql, filter.values, [&](const Row& row) {
      StringMap labels = string_map(Json::parse(row.view(8), nullptr, /*allow_exceptions=*/false));
      if (query.selector.matches(labels)) {
        rows.push_back({row.text(0),
                        row.integer(1),
                        row.integer(2),
                        row.text(3),
                        row.text(4),
                        row.text(5),
                        row.text(6),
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
    return rows;
  }

  std::vector<JobCount> job_counts() const override { return count_rows("jobs"); }
  std::vector<JobCount> study_counts() const override { return count_rows("studies"); }

  std::vector<JobCount> count_rows(const std::string& table) const {
    return select<JobCount>(
        "SELECT namespace, kind, phase, count(*) FROM " + table +
            " WHERE deleted = 0 GROUP BY 1, 2, 3 ORDER BY 1, 2, 3",
        {}, [](const Row& row) { return JobCount{row.text(0), row.text(1), row.text(2), row.integer(3)}; });
  }

  std::vector<std::string> namespaces() const override {
    return select_text("SELECT DISTINCT namespace FROM jobs UNION SELECT namespace FROM studies ORDER BY 1", {});
  }

  std::vector<FailureRow> failures(const FailureQuery& query) const override {
    Filter filter;
    filter.add_scope(query.scope);
    filter.add_if_set("node = ?", query.node);
    filter.add("time >= ?", {query.since});
    filter.values.emplace_back(static_cast<int64_t>(query.limit));
    return select<FailureRow>(
        "SELECT stream, attempt, namespace, name, created_at, node, class, reason, time FROM failures "
        "JOIN jobs ON job = first_position" +
            filter.sql + " ORDER BY time DESC, stream, attempt LIMIT ?",
        filter.values, [](const Row& row) {
          return FailureRow{row.text(0), row.integer(1), row.text(2), row.text(3),   row.integer(4),
                            row.text(5), row.text(6),    row.text(7), row.integer(8)};
        });
  }

  std::vector<TimelineRow> timeline(const std::string& stream, Position until) const override {
    return select<TimelineRow>(
        "SELECT position, entries FROM timeline WHERE stream = ? AND position <= ? ORDER BY position", {stream, until},
        [&](const Row& row) { return TimelineRow{stream, row.integer(0), row.text(1)}; });
  }

  std::vector<CurveRow> curves(const std::string& stream, const std::string& name, Position until) const override {
    Filter filter;
    filter.add("stream = ? AND position <= ?", {stream, until});
    filter.add_if_set("name = ?", name);
    return select<CurveRow>(
        "SELECT name, source, position, points FROM curves" + filter.sql + " ORDER BY name, source, position",
        filter.values,
        [&](const Row& row) { return CurveRow{stream, row.text(0), row.text(1), row.integer(2), row.text(3)}; });
  }

  int64_t size_bytes() const override {
    return reader()->integer("SELECT page_count * page_size FROM pragma_page_count, pragma_page_size");
  }

 private:
  // Through a connection that cannot write, so that a refusal changes nothing.
  void inspect(Access access) const {
    const auto size = static_cast<int64_t>(std::filesystem::file_size(path_));
    Connection connection(path_, /*writable=*/false);
    // SQLite takes a file of one byte for an empty database.
    if (size == 1) connection.damaged("file is not a database");
    if (sqlite::check_format(connection, path_) == 0) {
      if (access == Access::kWrite) return;
      throw Error(Code::kBadRequest, fmt::format("there is no store at {}: the file is empty", path_));
    }
    if (access == Access::kVerify || (access == Access::kWrite && size <= kFullCheckBytes))
      sqlite::check_integrity(connection);
  }

  // An idle connection, which goes back to the pool when the pointer dies.
  std::shared_ptr<Connection> reader() const {
    std::unique_ptr<Connection> connection;
    if (const std::lock_guard lock(mutex_); !idle_.empty()) {
      connection = std::move(idle_.back());
      idle_.pop_back();
    }
    if (!connection) {
      connection = std::make_unique<Connection>(path_, /*writable=*/false);
      connection->run_script("PRAGMA cache_size = -512");
    }
    return {connection.release(), [this](Connection* used) {
              const std::lock_guard lock(mutex_);
              idle_.emplace_back(used);
            }};
  }

  template <class T>
  std::vector<T> select(const std::string& sql, const std::vector<Value>& values,
                        const std::function<T(const Row&)>& read) const {
    std::vector<T> rows;
    reader()->query(sql, values, [&](const Row& row) {
      rows.push_back(read(row));
      return true;
    });
    return rows;
  }

  template <class T>
  static std::optional<T> first(std::vector<T> rows) {
    return rows.empty() ? std::nullopt : std::optional(std::move(rows.front()));
  }

  std::vector<std::string> select_text(const std::string& sql, const std::vector<Value>& values) const {
    return select<std::string>(sql, values, [](const Row& row) { return row.text(0); });
  }

  StringMap select_map(const std::string& sql) const {
    const auto pairs =
        select<StringMap::value_type>(sql, {}, [](const Row& row) { return std::pair(row.text(0), row.text(1)); });
    return {pairs.begin(), pairs.end()};
  }

  std::vector<Event> select_events(std::string_view where, const std::vector<Value>& values) const {
    const auto connection = reader();
    constexpr size_t kPageBytes = size_t{1} << 20U;
    size_t bytes = 0;
    std::vector<Event> page;
    connection->query(
        fmt::format("SELECT {} FROM events WHERE {} ORDER BY position LIMIT ?", sqlite::kEventColumns, where), values,
        [&](const Row& row) {
          page.push_back(sqlite::read_event_row(*connection, row));
          bytes += row.view(6).size();
          return bytes < kPageBytes;
        });
    return page;
  }

  // Destroyed from the bottom up: the writer closes last, and so folds the write-ahead log into the file.
  std::string path_;
  std::optional<WriterLock> lock_;
  std::optional<Connection> writer_;
  mutable std::mutex mutex_;
  mutable std::vector<std::unique_ptr<Connection>> idle_;
};

}  // namespace

std::unique_ptr<Store> open_sqlite(const std::string& path, Access access) {
  return std::make_unique<SqliteStore>(std::filesystem::absolute(path).string(), access);
}

}  // namespace trainledger::storage
