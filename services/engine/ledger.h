#pragma once

#include <set>

#include "services/engine/studies.h"
#include "services/engine/tallies.h"

namespace trainledger::engine {

// The settings and the store's origin are kept among the resources, under these keys.
inline constexpr const char* kSettingsKey = "Settings//";
inline constexpr const char* kOriginKey = "Store//";

// The fold of the log: the live jobs and studies and the resources, with the events that are staged but not yet
// durable.
class Ledger {
 public:
  // The store's tables must be current (rebuild.h). `metric_labels` are the job labels that tallies are kept by.
  explicit Ledger(storage::Store& store, std::vector<std::string> metric_labels = {});

  // Folds an event that follows the head, and stages it with the rows that it changes.
  void stage(Event event);
  void stage_route(const std::string& uid, storage::Route route) { staged_.routes[uid] = std::move(route); }
  void stage_cursor(const std::string& name, std::string value) { staged_.cursors[name] = std::move(value); }

  // Makes all that is staged durable, and says what each touched job and study wants now.
  // If it throws, this ledger is ahead of the store: discard it.
  std::map<std::string, reduce::Decision> commit();

  // Loads a job that is not in memory. It stays there until it is released. nullptr if there is none.
  const reduce::Job* job(const std::string& stream);
  // The job of this name that is not deleted, or nullptr.
  const reduce::Job* job_named(const std::string& ns, const std::string& name,
                               const std::string& kind = names::kTrainJob);
  // Has the next commit decide for this job, although it may not have changed.
  void touch(const std::string& stream) { touched_.insert(stream); }
  void release(const std::string& stream);

  std::optional<storage::Route> route(const std::string& uid) const;
  std::vector<std::string> present_uids(const std::string& kind, const std::string& ns) const;

  bool has_work() const { return !staged_.empty() || !touched_.empty() || !studies_.touched().empty(); }
  Studies& studies() { return studies_; }
  const Studies& studies() const { return studies_; }
  const storage::Store& store() const { return store_; }
  const storage::Head& head() const { return head_; }
  const std::set<std::string>& touched() const { return touched_; }
  const std::map<std::string, reduce::Job>& jobs() const { return jobs_; }
  const std::map<std::string, Json>& resources() const { return resources_; }

  int64_t resources_revision() const { return resources_revision_; }

 private:
  void stage_job_event(const Event& event);
  void stage_job_rows(const reduce::Job& job, bool live);
  void stage_resource(const std::string& key, Json object);

  storage::Store& store_;
  storage::Head head_;
  storage::Commit staged_;
  std::vector<std::string> metric_labels_;
  Studies studies_;
  std::map<std::string, JobFacts> tallied_;  // What the tallies hold of the jobs that have changed while in memory.
  std::set<std::string> usage_changed_;
  std::map<std::string, reduce::Job> jobs_;
  std::map<std::string, int64_t> work_since_snapshot_;
  StringMap streams_by_name_;  // Of the jobs in memory: the newest of each name.
  std::set<std::string> touched_;
  std::set<std::string> changed_;
  std::map<std::string, Json> resources_;
  int64_t resources_revision_ = 0;
};

}  // namespace trainledger::engine
