#pragma once

#include "services/engine/engine.h"
#include "services/model/error.h"
#include "storage/sqlite/memory_store.h"
#include "tests/support/fixtures.h"

namespace trainledger::test {

// Fails the next append, before or after it has taken effect.
class FaultyStore final : public storage::MemoryStore {
 public:
  enum class Fault { kNone, kLost, kUnacknowledged };

  void append(const storage::Commit& commit) override {
    const Fault fault = std::exchange(next_fault, Fault::kNone);
    if (fault != Fault::kLost) MemoryStore::append(commit);
    if (fault != Fault::kNone) throw Error(Code::kUnavailable, "the disk is full");
  }

  Fault next_fault = Fault::kNone;
};

// The real engine and JobSet controller on a virtual clock and store. The test plays the scheduler and the kubelet.
class World final : public engine::Backend {
 public:
  explicit World(bool manage = true);

  void observe(const Json& object, bool deleted = false);
  void submit(engine::Input input);
  void pass(Millis duration);
  void restart();
  void take_over() {
    manage_ = true;
    restart();
  }

  void set_suspended(bool suspended);
  // These change the live pod of that rank, or all live pods for -1.
  void change_pods(int64_t rank, const std::function<void(Pod&)>& change);
  void start_pods(int64_t rank = -1);
  void end_pods(int64_t exit_code, int64_t rank = -1, const std::string& reason = "Error");

  reduce::Job job(const std::string& uid = "job-1") const;
  Json view(const std::string& uid = "job-1") const;
  // "Phase/Reason"
  std::string state(const std::string& uid = "job-1") const;
  std::string exported() const;

  engine::Inputs advance(const engine::Round& round) override;
  Millis next_round() const override { return 0; }

  FaultyStore store;
  engine::VirtualClock clock{kStart};
  std::optional<engine::Engine> engine;
  std::vector<std::string> effects;  // The keys of all that were run.
  bool executes = true;              // Else effects are lost on the way.
  bool controls = true;              // Else the test plays JobSet's controller too.
  engine::Limits limits;             // From the next restart on.

 private:
  void execute(const reduce::Job& job, const Effect& effect, engine::Inputs& inputs);
  void control(const reduce::Job& job, engine::Inputs& inputs);

  bool manage_;
  int made_ = 0;
};

}  // namespace trainledger::test
