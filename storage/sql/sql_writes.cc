#include <fmt/core.h>

#include "services/json/json.h"
#include "storage/sql/log_rows.h"
#include "storage/sql/sql_store.h"
#include "storage/sql/tables.h"

namespace trainledger::storage::sql {
namespace {

constexpr int kEventTypeColumn = 3;
// Shorter bodies are mostly measurements, which come fast and shrink little.
constexpr size_t kShortestPackedBody = 200;

// Saved output stays plain, so that a search of the file can show that it was erased.
Value stored_body(std::string_view type, std::string_view body) {
  return body.size() < kShortestPackedBody || type == OutputSaved::kType ? Value(body) : Packed{body};
}

int64_t checksum_of(const LogRecord& event) {
  return checksum({event.position, event.time, event.stream, event.type, event.version, event.actor, event.body});
}

void write_events(Connection& db, const Commit& commit) {
  if (commit.events.empty()) return;
  require_order(db.integer("SELECT position FROM head"), commit);
  size_t bytes = 0;
  for (const LogRecord& event : commit.events) {
    bytes += event.body.size();
    db.run("INSERT INTO events VALUES (?, ?, ?, ?, ?, ?, ?, ?)",
           {event.position, event.time, event.stream, event.type, event.version, event.actor,
            stored_body(event.type, event.body), checksum_of(event)});
  }
  db.run("UPDATE head SET position = ?, time = ?, bytes = bytes + ?",
         {commit.events.back().position, commit.events.back().time, static_cast<int64_t>(bytes)});
}

void write_row(Connection& db, const std::string& table, const JobRow& row) {
  db.run(
      "INSERT INTO " + table +
          " VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?) ON CONFLICT (first_position) DO UPDATE SET "
          "changed_at = excluded.changed_at, phase = excluded.phase, deleted = excluded.deleted, live = excluded.live, "
          "labels = excluded.labels, view = excluded.view",
      {row.first_position, row.stream, row.created_at, row.kind, row.ns, row.name, std::string_view(name_of(row.phase)),
       row.runtime, int64_t{row.deleted}, int64_t{row.live}, dump(row.labels),
       row.live ? Value(row.view) : Packed{row.view}, row.changed_at});
}

void write_job(Connection& db, const JobRow& job) {
  // The row shrinks as it is packed, and only a deletion makes SQLite share its page with others.
  if (!job.live) db.run("DELETE FROM jobs WHERE first_position = ? AND live = 1", {job.first_position});
  write_row(db, "jobs", job);
  const auto add_tag = [&](const std::string& tag) {
    db.run("INSERT INTO job_tags VALUES (?, ?, ?) ON CONFLICT DO NOTHING", {tag, job.created_at, job.first_position});
  };
  for (const auto& node : job.nodes) add_tag(node_tag(node));
  for (const auto& [key, value] : job.labels) add_tag(key + "=" + value);
  db.run("DELETE FROM failures WHERE job = ? AND attempt >= ?", {job.first_position, job.failures_from});
  for (const auto& row : job.failures)
    db.run("INSERT INTO failures VALUES (?, ?, ?, ?, ?, ?)",
           {job.first_position, row.attempt, row.node, row.failure_class, row.reason, row.time});
}

void delete_rows_of(Connection& db, const Table& table, const std::string& stream) {
  db.run(fmt::format("DELETE FROM {} WHERE {}", table.name, table.rows_of_stream), {stream});
}

void write_history(Connection& db, const Commit& commit) {
  for (const auto& stream : commit.cleared) {
    for (const Table& table : all_tables()) {
      if (table.only_grows) delete_rows_of(db, table, stream);
    }
  }
  for (const auto& row : commit.timeline)
    db.run("INSERT INTO timeline VALUES (?, ?, ?)", {row.stream, row.position, Packed{row.entries}});
  for (const auto& row : commit.curves)
    db.run("INSERT INTO curves VALUES (?, ?, ?, ?, ?)", {row.stream, row.name, row.source, row.position, row.points});
  for (const auto& row : commit.trials) {
    db.run(
        "INSERT INTO trials VALUES (?, ?, ?, ?, ?) ON CONFLICT (study, number) DO UPDATE SET position = "
        "excluded.position, view = excluded.view",
        {row.study, row.number, row.name, row.position, row.view});
  }
  for (const auto& row : commit.usage) {
    db.run("DELETE FROM usage WHERE stream = ? AND attempt >= ?", {row.stream, row.attempt});
    db.run("INSERT INTO usage VALUES (?, ?, ?, ?, ?, ?, ?, ?)",
           {row.stream, row.attempt, row.ns, row.kind, row.created_at, row.began, row.ended, row.record});
  }
  if (commit.clears_tallies) db.run("DELETE FROM tallies");
  for (const auto& [key, amount] : commit.tallies)
    db.run("INSERT INTO tallies VALUES (?, ?) ON CONFLICT (key) DO UPDATE SET value = tallies.value + excluded.value",
           {key, amount});
}

void write_state(Connection& db, const Commit& commit) {
  for (const auto& job : commit.jobs) write_job(db, job);
  for (const auto& study : commit.studies) write_row(db, "studies", study);
  for (const auto& row : commit.snapshots) {
    db.run("DELETE FROM snapshots WHERE stream = ?", {row.stream});
    db.run("INSERT INTO snapshots VALUES (?, ?, ?, ?, ?)",
           {row.stream, row.position, row.reducer_version, row.state, checksum({row.stream, row.position, row.state})});
  }
  for (const auto& [uid, row] : commit.routes) {
    db.run(
        "INSERT INTO routes VALUES (?, ?, ?, ?, ?, ?) ON CONFLICT (uid) DO UPDATE SET version = excluded.version, gone "
        "= excluded.gone",
        {uid, row.stream, row.kind, row.ns, row.version, int64_t{row.gone}});
  }
  for (const auto& [key, object] : commit.resources) {
    db.run("DELETE FROM resources WHERE key = ?", {key});
    if (!object.empty()) db.run("INSERT INTO resources VALUES (?, ?)", {key, object});
  }
  for (const auto& [name, value] : commit.cursors)
    db.run("INSERT INTO cursors VALUES (?, ?) ON CONFLICT (name) DO UPDATE SET value = excluded.value", {name, value});
}

void erase_output(Connection& db, const std::string& stream, Position before) {
  std::vector<LogRecord> saved;
  db.query(fmt::format("SELECT {} FROM events WHERE stream = ? AND position < ? AND type = ?", kEventColumns),
           {stream, before, std::string_view(OutputSaved::kType)}, [&](const Row& row) {
             saved.push_back(read_event_row(db, row));
             return true;
           });
  for (LogRecord& event : saved) {
    const size_t size = event.body.size();
    Json body = parse_json(event.body, "a stored event");
    body.erase("text");
    event.body = dump(body);
    db.run("UPDATE events SET body = ?, checksum = ? WHERE position = ?",
           {event.body, checksum_of(event), event.position});
    db.run("UPDATE head SET bytes = bytes - ?", {static_cast<int64_t>(size - event.body.size())});
  }
  db.run("DELETE FROM snapshots WHERE stream = ?", {stream});
}

void note_peak(Connection& db) {
  db.run(
      "INSERT INTO cursors SELECT ?, CAST(bytes AS TEXT) FROM head WHERE 1 = 1 ON CONFLICT (name) DO UPDATE SET value "
      "= "
      "excluded.value WHERE CAST(excluded.value AS BIGINT) > CAST(cursors.value AS BIGINT)",
      {std::string_view(kPeakCursor)});
}

void prune(Connection& db, const std::string& stream) {
  int64_t bytes = 0;
  db.query("SELECT body FROM events WHERE stream = ?", {stream}, [&](const Row& row) {
    bytes += std::ssize(row.view(0));
    return true;
  });
  db.run("UPDATE head SET bytes = bytes - ?", {bytes});
  for (const Table& table : all_tables()) {
    if (table.rows_of_stream != nullptr) delete_rows_of(db, table, stream);
  }
}

Value copied_value(const Row& row, int column, ColumnType type) {
  switch (type) {
    case ColumnType::kInteger:
      return row.integer(column);
    case ColumnType::kPacked:
      return Packed{row.view(column)};
    case ColumnType::kEventBody:
      return stored_body(row.view(kEventTypeColumn), row.view(column));
    case ColumnType::kText:
      break;
  }
  return row.view(column);
}

void copy_table(Connection& from, Connection& to, const Table& table) {
  const std::string insert = table.insertion();
  from.query(fmt::format("SELECT * FROM {}", table.name), {}, [&](const Row& row) {
    std::vector<Value> values;
    values.reserve(table.columns.size());
    for (int i = 0; i < std::ssize(table.columns); ++i) values.push_back(copied_value(row, i, table.columns[i].type));
    to.run(insert, values);
    return true;
  });
}

}  // namespace

void SqlStore::append(const Commit& commit) {
  write([&](Connection& db) {
    write_events(db, commit);
    for (const auto& [stream, before] : commit.erased) erase_output(db, stream, before);
    write_state(db, commit);
    write_history(db, commit);
    if (!commit.pruned.empty()) note_peak(db);
    for (const auto& stream : commit.pruned) prune(db, stream);
  });
}

void SqlStore::copy_from(const SqlStore& source) {
  const auto from = source.reader();
  from->transaction(source.dialect_.begin_snapshot, [&] {
    check_log(*from);
    write([&](Connection& to) {
      for (const Table& table : all_tables()) copy_table(*from, to, table);
      from->query("SELECT position, time, bytes FROM head", {}, [&](const Row& row) {
        to.run("UPDATE head SET position = ?, time = ?, bytes = ?", {row.integer(0), row.integer(1), row.integer(2)});
        return true;
      });
    });
  });
}

}  // namespace trainledger::storage::sql
