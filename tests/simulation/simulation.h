#pragma once

#include "storage/sqlite/memory_store.h"
#include "tests/simulation/replica.h"

namespace trainledger::simulation {

// The log that the replicas share. Like PostgreSQL's, it refuses the appends of an earlier term.
class SharedStore final : public storage::MemoryStore {
 public:
  explicit SharedStore(Dice& dice) : dice_(dice) {}

  void append(const storage::Commit& commit) override;
  bool may_act() const override { return !caller_is_deposed; }

  bool caller_is_deposed = false;
  int64_t failure_percent = 0;  // Of appends; half of those take effect all the same.

 private:
  Dice& dice_;
};

// From this seed on, all jobs recover, pods may hang, and nodes may be lost.
inline constexpr uint64_t kFirstSeedWithRecovery = 1'000'000;

// One seed: users and faults at random, then no more faults, then the checks. Throws a Violation.
class Simulation {
 public:
  explicit Simulation(uint64_t seed);

  void run();
  const storage::Store& log() const { return store_; }

 private:
  void start_replica();
  void step();
  void turn();
  void outage();
  void check_rest();

  bool has_long_job_;
  Dice dice_;
  SharedStore store_{dice_};
  Cluster cluster_{dice_};
  Faults faults_;
  engine::Limits limits_;
  int64_t crash_percent_ = 0;
  Millis skew_ = 0;
  std::unique_ptr<Replica> leader_;
  std::unique_ptr<Replica> deposed_;
  std::map<int64_t, std::string> acknowledged_;
  int64_t steps_ = 0;
};

// Lets a replica and the cluster work, with no faults, until neither has anything to do. `each_second` may watch.
void settle(Replica& replica, Cluster& cluster, int64_t most_seconds,
            const std::function<void()>& each_second = nullptr);

// Runs one study of that many trials to its end, on SQLite, and returns what it measured. Throws a Violation.
Json run_long_study(int64_t trials, const std::string& store_path);

}  // namespace trainledger::simulation
