#pragma once

#include "services/engine/backend.h"
#include "services/engine/clock.h"
#include "services/engine/ledger.h"
#include "services/engine/orphans.h"

namespace trainledger::engine {

struct OrphanLimits {
  Millis wait = 2 * kMinute;
  size_t objects = 10'000;
  size_t warnings = 500;  // Fewer: every warning in the cluster passes through here.
};

// Turns inputs into events: finds each one's stream, and drops what is repeated, stale or nobody's.
class Router {
 public:
  // `ledger` may be replaced between calls.
  Router(std::optional<Ledger>& ledger, const Clock& clock, OrphanLimits limits);

  void submit(Input input);
  void append(const std::string& stream, EventType type, Json body, const std::string& actor = "");

  // Copies into the job's stream what has changed about its Service and nodes.
  void show_context(const reduce::Job& job);
  // Logs what the touched jobs mean for their studies, and what follows from that. `informed` is as for `outcome_for`.
  void advance_studies(const Settings& settings, bool informed);
  void forget(const std::string& stream);
  void expire_orphans();
  // After a failed commit. Children that found their owner wait again, since their own watch will not repeat them.
  void start_over();
  void forget_claimed_orphans() { claimed_.clear(); }

 private:
  void take(Observation seen);
  void take(Report report);
  void take(const Listed& listed);
  void take(Cursor cursor);
  void take(const Gap& gap);

  bool was_gone_at_last_list(const Observation& seen) const;
  void hold(Observation seen);
  std::string find_stream(const Observation& seen);
  void record(const std::string& stream, const Observation& seen, bool known);
  void record_for_study(const reduce::Study* study, const Observation& seen);
  void take_for_study(const reduce::Study& study, Report report);
  void adopt_as_trial(const reduce::Job& job);
  void pin(const reduce::Study& study, const Settings& settings);
  void follow_trial(const reduce::Study& study, const std::string& name, bool informed);
  Millis event_time() const { return std::max(clock_.now(), ledger_->head().time); }
  void record_resource(const Observation& seen);
  void set_context(const std::string& key, Observation seen);

  std::optional<Ledger>& ledger_;
  const Clock& clock_;
  Millis orphan_wait_;
  Orphans orphans_;
  Orphans orphaned_warnings_;
  std::vector<Observation> claimed_;
  std::map<std::string, int64_t> listed_versions_;  // By key prefix.

  // Services and unhealthy nodes, by object key. They belong to no job, and may bear on several.
  std::map<std::string, Observation> context_;
  std::set<std::string> listed_context_;                       // Key prefixes within which absence means deletion.
  std::map<std::string, std::vector<std::string>> interests_;  // Keys by stream.
  std::set<std::pair<std::string, std::string>> interested_;   // Key and stream.
};

}  // namespace trainledger::engine
