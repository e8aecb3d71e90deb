#pragma once

#include "services/engine/job_context.h"
#include "services/engine/orphans.h"
#include "services/engine/study_router.h"

namespace trainledger::engine {

struct OrphanLimits {
  Millis wait = 2 * kMinute;
  size_t objects = 10'000;
  size_t warnings = 500;  // Fewer: every warning in the cluster passes through here.
};

// Turns inputs into events: finds each one's stream, and drops what is repeated, stale or nobody's.
class Router {
 public:
  Router(Recorder& recorder, JobContext& context, StudyRouter& studies, OrphanLimits limits);

  void submit(Input input);
  void expire_orphans();
  // After a failed commit. Children that found their owner wait again, since their own watch will not repeat them.
  void start_over();
  void forget_claimed_orphans() { claimed_.clear(); }

 private:
  void take(Observation seen);
  void take(Report report);
  void take(const Listed& listed);
  void take(storage::OutputPiece piece);
  void take(Cursor cursor);
  void take(const Gap& gap);

  bool was_gone_at_last_list(const Observation& seen) const;
  void hold(Observation seen);
  std::string find_stream(const Observation& seen);
  void record_resource(const Observation& seen);
  Ledger& ledger() const { return recorder_.ledger(); }

  Recorder& recorder_;
  JobContext& context_;
  StudyRouter& studies_;
  Millis orphan_wait_;
  Orphans orphans_;
  Orphans orphaned_warnings_;
  std::vector<Observation> claimed_;
  std::map<std::string, int64_t> listed_versions_;  // By key prefix.
};

}  // namespace trainledger::engine
