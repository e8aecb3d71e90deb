#pragma once

#include <memory>
#include <mutex>

#include "storage/sql/connection.h"
#include "storage/sql/log.h"
#include "storage/sql/sql_output.h"
#include "storage/store.h"

namespace trainledger::storage::sql {

// Where SQLite and PostgreSQL cannot be told the same.
struct Dialect {
  const char* begin_snapshot;      // A transaction whose reads all see one state.
  const char* scope_entries;       // A table (key, value) of a JSON object that is given as a value.
  size_t idle_readers = SIZE_MAX;  // How many connections are kept for reuse.
};

// The rows of job_tags for a user's tag and for a node. That for a label is "KEY=VALUE".
inline std::string user_tag(const std::string& tag) { return "#" + tag; }
inline std::string node_tag(const std::string& node) { return "@" + node; }

// The largest that the log's bodies have been before a pruning.
inline constexpr const char* kPeakCursor = "peak";

// The tables and queries that both databases share. A subclass makes the connections, and guards the writing.
class SqlStore : public Store {
 public:
  void append(const Commit& commit) override;
  Head head() const override;
  std::vector<LogRecord> events(Position after, size_t limit) const override;
  std::vector<LogRecord> stream_events(const std::string& stream, Position after, size_t limit) const override;
  std::optional<Snapshot> snapshot(const std::string& stream, int64_t reducer_version, Moment moment) const override;
  std::vector<Position> snapshot_positions(const std::string& stream) const override;
  std::optional<Route> route(const std::string& uid) const override;
  std::vector<std::string> present_uids(const std::string& kind, const std::string& ns) const override;
  StringMap resources() const override;
  StringMap cursors() const override;
  std::vector<std::string> live_streams() const override;
  std::vector<JobRow> jobs(const JobQuery& query) const override;
  std::vector<JobCount> job_counts() const override;
  std::vector<std::string> namespaces() const override;
  std::vector<FailureRow> failures(const FailureQuery& query) const override;
  void history(const char* table, const std::string& stream, Position until,
               const std::function<void(const Row&)>& visit) const override;
  std::optional<CurveName> next_curve(const CurveQuery& query) const override;
  std::vector<CurveRow> curves(const CurveQuery& query) const override;
  std::optional<OutputRow> output(const OutputQuery& query) const override;
  std::optional<std::string> code(const std::string& ns, const std::string& digest) const override;
  bool has_code(const std::string& ns, const std::string& digest, const std::string& snapshot) const override;
  std::vector<StudyRow> studies(const JobQuery& query) const override;
  std::vector<JobCount> study_counts() const override;
  std::vector<TrialRow> trials(const TrialQuery& query) const override;
  void usage(const UsageQuery& query, const std::function<void(const UsageRow&)>& visit) const override;
  std::map<std::string, int64_t> tallies() const override;
  int64_t log_bytes() const override;

  // Fills this store, which must be empty, with one state of another. That one's writer may be at work.
  void copy_from(const SqlStore& source);

 protected:
  explicit SqlStore(Dialect dialect) : dialect_(dialect) {}

  virtual std::unique_ptr<Connection> connect_to_read() const = 0;
  // Runs `work` in a transaction that no other writer can get in the way of, and makes it durable.
  virtual void write(const std::function<void(Connection&)>& work) = 0;
  // An idle connection, which goes back to the pool when the pointer dies.
  virtual std::shared_ptr<Connection> reader() const;
  void close_readers();

  LogFormat log_format = LogFormat::kFrames;
  bool lacks_tables = false;  // It is open for reading, and has not been migrated.

 private:
  std::vector<JobRow> select_rows(std::string_view table, const JobQuery& query) const;

  // Gives each row whose `text` is not JSON that of its match among the rows of a replay.
  template <class Row, class Match>
  void mend(std::vector<Row>& rows, std::string Row::* stream, std::string Row::* text,
            std::vector<Row> Commit::* table, Match match) const;

  Dialect dialect_;
  OutputWriting output_writing_;
  mutable std::mutex mutex_;
  mutable std::vector<std::unique_ptr<Connection>> idle_;
};

}  // namespace trainledger::storage::sql
