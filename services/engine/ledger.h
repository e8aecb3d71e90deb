#pragma once

#include <set>

#include "services/codec/events.h"
#include "services/engine/studies.h"
#include "services/json/json.h"
#include "services/projections/tallies.h"

namespace trainledger::engine {

// The settings, the store's origin and the nodes' records are kept among the resources, under these keys.
inline constexpr const char* kSettingsKey = "Settings//";
inline constexpr const char* kOriginKey = "Store//";
inline constexpr const char* kNodeRecordPrefix = "NodeRecord//";

std::map<std::string, NodeRecord> node_records_in(const StringMap& resources);

// On a cluster, a job with this many pods is large; see `Limits`.
inline constexpr size_t kLargeJobPods = 128;

inline constexpr Millis kReportPause = 100;

// How the cost of many jobs, and of large ones, is bounded. By default it is not.
struct Limits {
  // With more jobs than this in memory, those that only wait are evicted: left in the store until they are needed.
  size_t jobs_before_eviction = SIZE_MAX;
  // A job with this many pods is decided on, and its row written, at intervals and not at each pod's change.
  size_t large_job_pods = SIZE_MAX;
  // So is a job that keeps reporting, at this interval. Readers then need `Loop::catch_up`, which only the leader has.
  Millis report_pause = 0;
};

// The fold of the log: the live jobs and studies and the resources, with the events that are staged but not yet
// durable.
class Ledger {
 public:
  // The store's tables must be current. `metric_labels` are the job labels that tallies are kept by.
  explicit Ledger(storage::Store& store, std::vector<std::string> metric_labels = {}, Limits limits = {});

  // Folds an event that follows the head, and stages it with the rows that it changes.
  void stage(const Event& event) { stage(event, codec::encode_event(event)); }
  // For one that comes from another log, whose record is kept as it is.
  void stage(const Event& event, LogRecord record);
  void stage_route(const std::string& uid, storage::Route route) { staged_.routes[uid] = std::move(route); }
  void stage_code(storage::CodeChange change) { staged_.code.push_back(std::move(change)); }
  void stage_output(storage::OutputPiece piece) { staged_.output.push_back(std::move(piece)); }
  void stage_cursor(const std::string& name, std::string value) { staged_.cursors[name] = std::move(value); }

  // Makes all that is staged durable, and says what each touched job and study wants now.
  // If it throws, this ledger is ahead of the store: discard it.
  Decisions commit();

  // Loads a job that is not in memory. It stays there until it is released. nullptr if there is none.
  const reduce::Job* job(const std::string& stream);
  // Parks a job that is in memory if `work` throws.
  void guard(const std::string& stream, const std::function<void(const reduce::Job&)>& work) {
    jobs_.guard(stream, work);
  }

  // The job of this name that is not deleted, or nullptr.
  const reduce::Job* job_named(const std::string& ns, const std::string& name,
                               const std::string& kind = names::kTrainJob);
  // Has the next commit decide for this job, although it may not have changed.
  // An evicted job is only marked, for `load_touched`.
  void touch(const std::string& stream);
  void release(const std::string& stream);

  // Lets go of a live job that has no pods, if memory is short. Nothing of it may be staged.
  void evict(const std::string& stream);
  const std::set<std::string>& evicted() const { return evicted_; }
  bool has_touched_evicted() const { return !touched_evicted_.empty(); }
  void load_touched(size_t most);
  // Shows each live job, with only one evicted job in memory at a time. `visit` may stage that job's events.
  // With `ns`, only those of that namespace.
  void for_each_job(const std::function<void(const reduce::Job&)>& visit, const std::string& ns = "");

  // Whether the job has only reported, or is large and has had changes of its pods.
  bool may_postpone(const std::string& stream) const { return !urgent_.contains(stream); }
  // The jobs whose rows lack a report.
  const std::set<std::string>& reported() const { return reported_; }
  // Its events are committed, but its decision and its rows wait until it is touched again.
  void postpone(const std::string& stream) { jobs_.postpone(stream); }
  bool is_large(const reduce::Job& job) const { return job.pods.size() >= limits_.large_job_pods; }

  std::optional<storage::Route> route(const std::string& uid) const;
  std::vector<std::string> present_uids(const std::string& kind, const std::string& ns) const;

  bool has_work() const { return !staged_.empty() || !touched().empty() || !studies_.touched().empty(); }
  Studies& studies() { return studies_; }
  const Studies& studies() const { return studies_; }
  const storage::Store& store() const { return store_; }
  const storage::Head& head() const { return head_; }
  const std::set<std::string>& touched() const { return jobs_.touched(); }
  const std::map<std::string, reduce::Job>& jobs() const { return jobs_.all(); }
  const std::map<std::string, Json>& resources() const { return resources_; }

  const std::map<std::string, NodeRecord>& node_records() const { return node_records_; }
  int64_t resources_revision() const { return resources_revision_; }

 private:
  void stage_job_event(const Event& event);
  void drop(const std::string& stream);
  void remember_routes();
  void stage_job_rows(reduce::Job& job, bool live);
  void stage_store_event(const Event& event, const StoreEvent& body);
  void stage_resource(const std::string& key, Json object);

  storage::Store& store_;
  storage::Head head_;
  storage::Commit staged_;
  std::vector<std::string> metric_labels_;
  Limits limits_;
  Studies studies_;
  std::map<std::string, projections::JobFacts>
      tallied_;  // What the tallies hold of the jobs that have changed while in memory.
  std::set<std::string> usage_changed_;
  std::map<std::string, std::vector<AttemptSummary>> newly_archived_;  // Until the job's row is written.
  Streams<reduce::Job> jobs_;
  StringMap streams_by_name_;     // Of the jobs in memory: the newest of each name.
  std::set<std::string> urgent_;  // Touched for what may not be postponed.
  std::set<std::string> reported_;
  std::set<std::string> evicted_;
  std::set<std::string> touched_evicted_;
  std::set<std::string> staged_evicted_;  // Evicted with events that are not in the store yet.
  std::map<std::string, Json> resources_;
  std::map<std::string, NodeRecord> node_records_;
  int64_t resources_revision_ = 0;  // A position, so that it also rises from one ledger to the next.
  // The routes that were committed last, and those before them. They save most lookups in the store.
  std::map<std::string, storage::Route> new_routes_;
  std::map<std::string, storage::Route> old_routes_;
};

}  // namespace trainledger::engine
