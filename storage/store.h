#pragma once

#include <atomic>
#include <functional>
#include <limits>

#include <set>
#include "services/model/event.h"
#include "storage/code.h"
#include "storage/output.h"
#include "storage/rows.h"
#include "storage/sql/history_row.h"

namespace trainledger::storage {

// Events, and the rows that follow from them.
struct Commit {
  std::vector<LogRecord> events;
  std::vector<JobRow> jobs;
  HistoryRows history;
  std::map<std::string, Route> routes;           // By the object's UID.
  std::map<std::string, std::string> resources;  // JSON text by object key; empty text removes one.
  StringMap cursors;
  std::vector<OutputPiece> output;
  std::vector<CodeChange> code;

  std::vector<StudyRow> studies;
  std::vector<TrialRow> trials;
  std::vector<UsageRow> usage;             // Each replaces the job's rows from its attempt on.
  std::map<std::string, int64_t> tallies;  // Added to what is there.

  // Done first: the streams whose history after this position goes; and whether all tallies do.
  std::map<std::string, Position> cleared;
  bool clears_tallies = false;

  // Done last, and for good: the streams that go, with every row but their usage and a route that says they are gone.
  std::vector<std::string> pruned;
  // The streams whose output.saved events before this position lose their text; and their snapshots without it.
  std::map<std::string, Position> erased;
  std::vector<Snapshot> erased_snapshots;
  // The streams whose events so far go into frames, which changes nothing but the room that they take.
  std::set<std::string> sealed;
  bool has_holes = false;  // Whether positions may be left out, as in the import of a log that was pruned.

  bool empty() const {
    return events.empty() && jobs.empty() && studies.empty() && routes.empty() && cursors.empty() && output.empty() &&
           code.empty();
  }
};

struct Head {
  Position position = 0;
  Millis time = 0;
};

// Which of the processes that share a store may append. Thread-safe.
class Leadership {
 public:
  virtual ~Leadership() = default;

  // From now on this process stands for it, and would be reached at `address`. Returns after the first try.
  virtual void compete(const std::string& address) = 0;
  // That of our present term; 0 while another leads, or nobody.
  virtual int64_t our_epoch() const = 0;
  // Appends carry this epoch from now on, and are refused once a later term has begun.
  virtual void write_as(int64_t epoch) = 0;

  struct Leader {
    int64_t epoch = 0;
    std::string address;
    bool reachable = false;  // Whether the database answered when it was last asked.
  };
  virtual Leader leader() const = 0;
};

// The log, and the tables that index it. One thread appends; any thread may read, and sees whole commits only.
// Failures are thrown: Unavailable if trying again may help, Internal if the store is damaged.
class Store {
 public:
  virtual ~Store() = default;

  // All or nothing, and durable when it returns. The first event's position must follow the head.
  // After a failure the commit may or may not be there: read the head again.
  virtual void append(const Commit& commit) = 0;

  virtual Head head() const = 0;
  // A page of large events may be shorter than `limit`; only an empty one is the end.
  virtual std::vector<LogRecord> events(Position after, size_t limit) const = 0;
  virtual std::vector<LogRecord> stream_events(const std::string& stream, Position after, size_t limit) const = 0;
  // The last sound one by that moment, of this version of the reducer.
  virtual std::optional<Snapshot> snapshot(const std::string& stream, int64_t reducer_version, Moment moment) const = 0;
  virtual std::vector<Position> snapshot_positions(const std::string& stream) const = 0;

  virtual std::optional<Route> route(const std::string& uid) const = 0;
  // The UIDs of this kind that are not known to be gone. An empty `ns` is all namespaces.
  virtual std::vector<std::string> present_uids(const std::string& kind, const std::string& ns) const = 0;
  virtual StringMap resources() const = 0;
  virtual StringMap cursors() const = 0;

  virtual std::vector<std::string> live_streams() const = 0;
  // By creation time, then first position. `nodes` and `failures` are not read back.
  virtual std::vector<JobRow> jobs(const JobQuery& query) const = 0;
  virtual std::vector<JobCount> job_counts() const = 0;
  virtual std::vector<std::string> namespaces() const = 0;
  // Newest first.
  virtual std::vector<FailureRow> failures(const FailureQuery& query) const = 0;
  // In no order.
  virtual void history(const char* table, const std::string& stream, Position until,
                       const std::function<void(const sql::Row&)>& visit) const = 0;
  // A page, by position. Only an empty one is the end.
  virtual std::vector<CurveRow> curves(const CurveQuery& query) const = 0;
  // The first of the stream's curves that comes after `query.curve`, and has a row of that level by `query.until`.
  virtual std::optional<CurveName> next_curve(const CurveQuery& query) const = 0;

  virtual std::optional<OutputRow> output(const OutputQuery& query) const = 0;

  virtual std::optional<std::string> code(const std::string& ns, const std::string& digest) const = 0;
  // Whether that part is stored; or, given a `snapshot`, whether that is stored and has it. A snapshot has its root.
  virtual bool has_code(const std::string& ns, const std::string& digest, const std::string& snapshot) const = 0;

  // As `jobs`.
  virtual std::vector<StudyRow> studies(const JobQuery& query) const = 0;
  virtual std::vector<JobCount> study_counts() const = 0;
  // By number.
  virtual std::vector<TrialRow> trials(const TrialQuery& query) const = 0;
  // A job's rows come together, by attempt.
  virtual void usage(const UsageQuery& query, const std::function<void(const UsageRow&)>& visit) const = 0;
  virtual std::map<std::string, int64_t> tallies() const = 0;

  virtual int64_t size_bytes() const = 0;

  // Without the space that pruning has freed for reuse.
  virtual int64_t used_bytes() const = 0;
  // Of the events' bodies alone. Unlike the store's size, it shrinks at once when streams are pruned.
  virtual int64_t log_bytes() const = 0;
  // Of the disk, where that is known.
  struct Room {
    int64_t free_bytes = 0;
    int64_t capacity_bytes = 0;
  };
  virtual std::optional<Room> room() const { return std::nullopt; }

  // nullptr where only one process can have the store.
  virtual Leadership* leadership() const { return nullptr; }
  // False once another process may have taken over. Nothing may be done on the strength of this log then.
  virtual bool may_act() const { return true; }

  // If it is set, before any thread reads, a damaged view is read from a replay of its stream instead.
  std::function<Commit(const std::string& stream)> replay_rows;
  // Then so is every view while this is set: the tables are another release's, and not ours to rebuild.
  std::atomic<bool> has_stale_rows = false;
};

// Throws a Conflict unless the commit's events follow `head`.
void require_order(Position head, const Commit& commit);

// Set in a copy of a store, until a service has dealt with the jobs that may have gone on in the original.
inline constexpr const char* kCopiedCursor = "copied";

// The last position that was pruned; 0 if none was.
inline constexpr const char* kHorizonCursor = "horizon";
Position horizon_of(const Store& store);

// Calls `visit` for each of a stream's rows in one table of its history, in no order.
template <class Row>
void scan_history(const Store& store, const std::string& stream, Position until,
                  const std::function<void(Row)>& visit) {
  store.history(Row::kTable, stream, until,
                [&](const sql::Row& given) { visit(sql::history_row<Row>(stream, given)); });
}

// Calls `visit` for each event after `after`, of one stream or (if empty) of all, until it returns false.
void scan_records(const Store& store, const std::string& stream, Position after,
                  const std::function<bool(const LogRecord&)>& visit);
// The same, with each decoded.
void scan(const Store& store, const std::string& stream, Position after,
          const std::function<bool(const Event&)>& visit);

}  // namespace trainledger::storage
