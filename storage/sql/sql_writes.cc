#include <fmt/core.h>

#include "services/json/json.h"
#include "services/model/error.h"
#include "storage/sql/log.h"
#include "storage/sql/sql_code.h"
#include "storage/sql/sql_store.h"
#include "storage/sql/tables.h"

namespace trainledger::storage::sql {
namespace {

constexpr int kEventTypeColumn = 3;

// To set a column is to rewrite its indexes, even with the value that it has. So a live row first tries to do without.
void write_row(Connection& db, const std::string& table, const JobRow& row) {
  const std::string labels = dump(row.labels);
  const std::string_view phase = name_of(row.phase);
  if (row.live)
    db.run("UPDATE " + table + " SET view = ?, changed_at = ? WHERE first_position = ?",
           {row.view, row.changed_at, row.first_position});
  db.run(
      "INSERT INTO " + table +
          " AS old VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?) ON CONFLICT (first_position) DO UPDATE SET "
          "changed_at = excluded.changed_at, phase = excluded.phase, deleted = excluded.deleted, live = excluded.live, "
          "labels = excluded.labels, view = excluded.view WHERE old.live = 0 OR excluded.live = 0 OR "
          "old.phase <> excluded.phase OR old.deleted <> excluded.deleted OR old.labels <> excluded.labels",
      {row.first_position, row.stream, row.created_at, row.kind, row.ns, row.name, phase, row.runtime,
       int64_t{row.deleted}, int64_t{row.live}, labels, row.live ? Value(row.view) : Packed{row.view}, row.changed_at});
}

void write_job(Connection& db, const JobRow& job) {
  // The row shrinks as it is packed, and only a deletion makes SQLite share its page with others.
  if (!job.live) db.run("DELETE FROM jobs WHERE first_position = ? AND live = 1", {job.first_position});
  write_row(db, "jobs", job);
  const auto add_tag = [&](const std::string& tag) {
    db.run("INSERT INTO job_tags VALUES (?, ?, ?) ON CONFLICT DO NOTHING", {tag, job.created_at, job.first_position});
  };
  if (job.tags) {
    db.run("DELETE FROM job_tags WHERE job = ? AND tag LIKE '#%'", {job.first_position});
    for (const auto& tag : *job.tags) add_tag(user_tag(tag));
  }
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

template <class HistoryRow>
void write_history_rows(Connection& db, const Commit& commit, const std::vector<HistoryRow>& rows) {
  static const Table& table = *std::ranges::find(all_tables(), std::string_view(HistoryRow::kTable), &Table::name);
  static const std::string kClearing =
      fmt::format("DELETE FROM {} WHERE {} AND position > ?", table.name, table.rows_of_stream);
  static const std::string kInsertion = table.insertion(kStreamId);
  for (const auto& [stream, after] : commit.cleared) db.run(kClearing, {stream, after});
  for (const HistoryRow& row : rows) db.run(kInsertion, values_of(row));
}

void write_history(Connection& db, const Commit& commit) {
  for (const Snapshot& row : commit.erased_snapshots)
    db.run(fmt::format("UPDATE snapshots SET state = ?, checksum = ? WHERE stream = {} AND position = ?", kStreamId),
           {Packed{row.state}, row.checksum, row.stream, row.position});
  HistoryRows::for_each_table([&](auto table) { write_history_rows(db, commit, commit.history.*table); });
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
  // What has gone never comes back.
  static const std::string kPresent = fmt::format(
      "INSERT INTO routes VALUES (?, coalesce({}, 0), ?, ?, ?, ?) ON CONFLICT (uid) DO UPDATE SET version = "
      "excluded.version",
      kStreamId);
  static const std::string kGone = kPresent + ", gone = 1";
  for (const auto& [uid, row] : commit.routes)
    db.run(row.gone ? kGone : kPresent, {uid, row.stream == uid ? std::string_view() : row.stream, row.kind, row.ns,
                                         row.version, int64_t{row.gone}});
  for (const auto& [key, object] : commit.resources) {
    db.run("DELETE FROM resources WHERE key = ?", {key});
    if (!object.empty()) db.run("INSERT INTO resources VALUES (?, ?)", {key, object});
  }
  for (const auto& [name, value] : commit.cursors)
    db.run("INSERT INTO cursors VALUES (?, ?) ON CONFLICT (name) DO UPDATE SET value = excluded.value", {name, value});
}

void note_peak(Connection& db) {
  db.run(
      "INSERT INTO cursors SELECT ?, CAST(bytes AS TEXT) FROM head WHERE 1 = 1 ON CONFLICT (name) DO UPDATE SET value "
      "= "
      "excluded.value WHERE CAST(excluded.value AS BIGINT) > CAST(cursors.value AS BIGINT)",
      {std::string_view(kPeakCursor)});
}

void prune(Connection& db, const std::string& stream) {
  forget_events(db, stream);
  for (const Table& table : all_tables()) {
    if (!table.rows_of_stream.empty()) delete_rows_of(db, table, stream);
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
    append_events(db, commit);
    for (const OutputPiece& piece : commit.output) output_writing_.append(db, piece);
    for (const CodeChange& change : commit.code) change_code(db, change);
    for (const auto& [stream, before] : commit.erased) {
      erase_output(db, stream, before);
      delete_output(db, stream);
    }
    write_state(db, commit);
    write_history(db, commit);
    for (const auto& stream : commit.sealed) seal_events(db, stream);
    if (!commit.pruned.empty()) note_peak(db);
    for (const auto& stream : commit.pruned) prune(db, stream);
  });
}

void SqlStore::copy_from(const SqlStore& source) {
  const auto from = source.reader();
  if (source.lacks_tables) {
    throw Error(Code::kConflict,
                fmt::format("the store {} has an earlier release's format; back it up with that release, "
                            "`export` it, or let `serve` migrate it first",
                            from->store_name()));
  }
  from->transaction(source.dialect_.begin_snapshot, [&] {
    check_log(*from, source.log_format);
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
