#pragma once

#include "services/engine/streams.h"
#include "services/reduce/study_decide.h"

namespace trainledger::engine {

// The ledger's studies: those in memory, and the rows that their events change.
class Studies {
 public:
  // Loads those that are live.
  explicit Studies(const storage::Store& store);

  void stage(const Event& event, storage::Commit& staged);
  // Adds the rows of those that changed, and what each that was touched wants now.
  void prepare_commit(storage::Commit& staged, Decisions& decisions);

  // As the ledger's functions for jobs.
  const reduce::Study* find(const std::string& stream);
  const reduce::Study* named(const std::string& kind, const std::string& ns, const std::string& name);
  void guard(const std::string& stream, const std::function<void(const reduce::Study&)>& work) {
    streams_.guard(stream, work);
  }
  void touch(const std::string& stream) { streams_.touch(stream); }
  void release(const std::string& stream);
  // Its events are still in the store, but only until the next commit.
  void mark_pruned(const std::string& stream) { pruned_.insert(stream); }

  // The study in memory that has an unsettled trial of this name; empty if there is none.
  std::string owner_of_trial(const std::string& ns, const std::string& name) const;

  const std::set<std::string>& touched() const { return streams_.touched(); }
  const std::map<std::string, reduce::Study>& all() const { return streams_.all(); }

 private:
  const storage::Store& store_;
  Streams<reduce::Study> streams_;
  std::map<std::pair<std::string, std::string>, std::string> owners_;  // By namespace and trial.
  std::set<std::string> pruned_;
};

}  // namespace trainledger::engine
