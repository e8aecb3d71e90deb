#pragma once

#include "services/engine/advisor.h"
#include "services/engine/agenda.h"
#include "services/engine/router.h"

namespace trainledger::engine {

struct Options {
  std::string origin;  // This machine, or one cluster. A new store is marked with it.
  Settings settings;
  std::map<std::string, Json> builtin_runtimes;
  OrphanLimits orphans;
  std::vector<std::string> metric_labels;  // The job labels that tallies are kept by.
  TemplateReader read_template;
  // Runs work away from the loop, in turn for each key, and submits its result. Without it the work is done in place.
  std::function<void(const std::string& key, std::function<Inputs()> work)> offload;
  Limits limits;
};

// The origin that a store is marked with; empty if it is new.
std::string origin_of(const storage::Store& store);

// Those that were logged last.
Settings settings_of(const storage::Store& store);
// By name.
std::map<std::string, NodeRecord> node_records_of(const storage::Store& store);

// The loop's body: inputs become events, events are folded and made durable, and only then acted on.
// It has no thread, clock or disk of its own, so it runs the same in a simulation.
class Engine {
 public:
  // The store's tables must be current. Without a backend no effect runs and no timer fires, as in a replay.
  Engine(storage::Store& store, const Clock& clock, Backend* backend, Options options);

  // Staged until the next commit. Inputs after it already see its result.
  void submit(Input input) { router_.submit(std::move(input)); }
  void append_to_store_stream(StoreEvent body) { recorder_.append(kStoreStream, std::move(body)); }
  void change_code(storage::CodeChange change) { ledger_->stage_code(std::move(change)); }
  void change_settings(const Settings& settings);
  void record_node(NodeRecorded recorded, const std::string& actor);

  // Records the decisions that the staged events call for, and makes it all durable. After a throw, `reload`.
  void commit();
  // After a commit: runs what is due, and stages what comes of it.
  void act();
  // Commits and acts until nothing is left to do at this time.
  void settle();
  // Forgets what was staged, and reads the store again.
  void reload();

  // After a commit: whether some job's row lacks a report that is durable.
  bool lags_behind_reports() const { return !ledger_->reported().empty(); }
  // Has the next commit write those rows.
  void catch_up_with_reports();

  bool has_work() const;
  // When `act` next has something to do; 0 for never.
  Millis next_due() const;

  const reduce::Job* job_named(const std::string& ns, const std::string& name,
                               const std::string& kind = names::kTrainJob) {
    return ledger_->job_named(ns, name, kind);
  }
  const reduce::Study* study_named(const std::string& kind, const std::string& ns, const std::string& name) {
    return ledger_->studies().named(kind, ns, name);
  }
  const std::map<std::string, reduce::Study>& studies() const { return ledger_->studies().all(); }
  const storage::Store& store() const { return store_; }
  const std::map<std::string, Json>& resources() const { return ledger_->resources(); }
  const std::map<std::string, Json>& runtimes();
  int64_t resources_revision() const { return ledger_->resources_revision(); }
  // Those in memory; see `Limits`.
  const std::map<std::string, reduce::Job>& jobs() const { return ledger_->jobs(); }
  // Loads one that is not; nullptr if there is none.
  const reduce::Job* job(const std::string& stream) { return ledger_->job(stream); }
  bool is_live(const std::string& stream) const {
    return jobs().contains(stream) || ledger_->evicted().contains(stream);
  }
  void for_each_job(const std::function<void(const reduce::Job&)>& visit) { ledger_->for_each_job(visit); }
  // Whether some evicted job has yet to be decided on.
  bool has_backlog() const { return ledger_->has_touched_evicted(); }
  bool may_have_node(const std::string& name) const { return context_.may_have_node(name); }
  reduce::Fleet fleet() const { return context_.fleet(); }
  const Settings& settings() const { return options_.settings; }
  Position position() const { return ledger_->head().position; }
  // The clock's own time. That of events never goes back, and so is ahead of it after the clock was set back.
  Millis now() const { return clock_.now(); }
  size_t jobs_in_memory() const { return ledger_->jobs().size(); }
  Millis oldest_effect() const { return agenda_.oldest_effect(); }

 private:
  bool may_act() const { return backend_ != nullptr && informed_ && backend_->current() && store_.may_act(); }
  bool may_load_backlog() const;
  void pace_jobs();
  void require_version(Effect& effect) const;
  void record_decisions(const reduce::Job& job);
  void touch_everything();
  void hand_out_effects(Round& round, Inputs& inputs);

  storage::Store& store_;
  const Clock& clock_;
  Backend* backend_;
  Options options_;
  std::optional<Ledger> ledger_;
  Recorder recorder_;
  JobContext context_;
  StudyRouter study_router_;
  Router router_;
  Agenda agenda_;
  Advisor advisor_;
  std::set<std::string> changed_;  // Committed, and not yet shown to the backend.
  std::set<std::string> settled_;  // To be released after that.
  Millis backlog_loaded_at_ = 0;
  struct Pace {
    Millis next = 0;  // When the job may be decided on again.
    bool postponed = false;
  };
  std::map<std::string, Pace> paced_jobs_;
  int catch_up_rounds_ = 0;
  bool informed_ = false;  // As of the last commit: whether the backend was current.
  std::map<std::string, Json> runtimes_;
  int64_t runtimes_revision_ = -1;
};

}  // namespace trainledger::engine
