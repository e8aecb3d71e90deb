#pragma once

#include <deque>

#include "services/engine/engine.h"
#include "tests/simulation/cluster.h"

namespace trainledger::simulation {

// How likely each fault is, in percent.
struct Faults {
  int64_t lost_request = 0;  // Or one that meets a conflict.
  int64_t lost_reply = 0;
  int64_t refusal = 0;
  int64_t stale_event = 0;
};

// One process: the real engine, with stand-ins for the watchers, the executor and the collector of output.
// Whatever it has not committed dies with it.
class Replica final : public engine::Backend {
 public:
  // `on_create` sees each object just before this replica creates it.
  Replica(storage::Store& store, Cluster& cluster, Dice& dice, Millis skew, std::function<void(const Json&)> on_create,
          engine::Limits limits = {});

  // Stages a little of what each source has to tell, or all of it.
  void listen(const Faults& faults, bool everything);
  // False if the store failed; the sources then go back to where they were.
  bool commit();
  void act();
  // Sends some of the effects that wait, or all.
  void send(const Faults& faults, bool everything);

  void expire_watch(const std::string& kind) { watches_.at(kind).must_list = true; }
  void jump_clock(Millis by) { skew_ += by; }
  bool is_idle() const;
  engine::Engine& engine();
  int64_t effects_wanted() const { return effects_wanted_; }

  engine::Inputs advance(const engine::Round& round) override;
  Millis next_round() const override { return 0; }
  bool current() const override;
  bool has_room() const override { return orders_.size() < 2; }

  std::vector<std::string> kinds() const;

 private:
  struct Watch {
    int64_t version = 0;
    bool must_list = true;
    Millis heard_at = 0;
  };
  struct Followed {
    std::string stream;
    size_t lines = 0;
    bool ended = false;
    bool failed = false;
  };
  struct Order {
    std::string stream;
    Effect effect;
  };

  void list(const std::string& kind, Watch& watch);
  void read_output(bool everything);
  void ask_for_pods();
  void hear_advice(const Faults& faults, bool everything);
  // The API server's answer, if the engine gets one.
  std::optional<engine::Input> carry_out(const Order& order);

  Cluster& cluster_;
  Dice& dice_;
  Millis skew_;
  std::function<void(const Json&)> on_create_;
  engine::VirtualClock clock_;
  std::map<std::string, Watch> watches_;
  std::map<std::string, Watch> committed_watches_;
  std::map<std::string, Followed> followed_;  // By pod.
  std::set<std::string> unheard_;             // Jobs whose pods are to be asked for.
  std::deque<Order> orders_;
  engine::Inputs replies_;
  std::deque<std::function<engine::Inputs()>>
      questions_;  // For the sampler and pruner, which have threads of their own.
  std::deque<engine::Inputs> answers_;
  int64_t effects_wanted_ = 0;
  bool must_reload_ = false;
  engine::Engine engine_;
};

}  // namespace trainledger::simulation
