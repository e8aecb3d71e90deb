#pragma once

#include <mutex>
#include <set>

#include "storage/store.h"

namespace trainledger::storage {

// A store without a disk, for replay and simulation.
class MemoryStore : public Store {
 public:
  void append(const Commit& commit) override;
  Head head() const override;
  std::vector<Event> events(Position after, size_t limit) const override;
  std::vector<Event> stream_events(const std::string& stream, Position after, size_t limit) const override;
  std::optional<Snapshot> snapshot(const std::string& stream) const override;
  std::optional<Route> route(const std::string& uid) const override;
  std::vector<std::string> present_uids(const std::string& kind, const std::string& ns) const override;
  StringMap resources() const override;
  StringMap cursors() const override;
  std::vector<std::string> live_streams() const override;
  std::vector<JobRow> jobs(const JobQuery& query) const override;
  std::vector<JobCount> job_counts() const override;
  std::vector<std::string> namespaces() const override;
  std::vector<FailureRow> failures(const FailureQuery& query) const override;
  std::vector<TimelineRow> timeline(const std::string& stream, Position until) const override;
  std::vector<CurveRow> curves(const std::string& stream, const std::string& name, Position until) const override;
  std::vector<StudyRow> studies(const JobQuery& query) const override;
  std::vector<JobCount> study_counts() const override;
  std::vector<TrialRow> trials(const TrialQuery& query) const override;
  void usage(const UsageQuery& query, const std::function<void(const UsageRow&)>& visit) const override;
  std::map<std::string, int64_t> tallies() const override;
  int64_t size_bytes() const override { return 0; }
  int64_t used_bytes() const override { return log_bytes(); }
  int64_t log_bytes() const override;

 private:
  struct Stream {
    std::vector<Position> positions;
    std::optional<Snapshot> snapshot;
    std::vector<TimelineRow> timeline;
    std::vector<CurveRow> curves;
    std::map<int64_t, TrialRow> trials;
    std::map<Position, std::vector<int64_t>> trials_by_change;
    std::map<int64_t, UsageRow> usage;
  };

  void prune(const std::string& stream);
  const Stream& stream_named(const std::string& name) const;

  // Rows by stream, with the one index that the engine needs to stay quick.
  struct Table {
    std::map<std::string, JobRow> rows;
    std::map<std::pair<std::string, std::string>, std::set<std::string>> by_name;

    void put(const JobRow& row);
    void remove(const std::string& stream);
    std::vector<JobRow> select(const JobQuery& query) const;
  };

  mutable std::mutex mutex_;
  std::map<Position, Event> events_;
  std::map<std::string, Stream> streams_;
  Table jobs_;
  Table studies_;
  std::map<std::string, int64_t> tallies_;
  std::map<std::string, Route> routes_;
  StringMap resources_;
  StringMap cursors_;
};

}  // namespace trainledger::storage
