#include "tests/simulation/simulation.h"

#include <fmt/core.h>

#include "services/maintenance/retention.h"
#include "tests/simulation/checks.h"
#include "tests/simulation/workload.h"

namespace trainledger::simulation {

void SharedStore::append(const storage::Commit& commit) {
  if (caller_is_deposed) throw Error(Code::kUnavailable, "the append was refused");
  check_counts(commit, *this);
  const bool fails = dice_.percent(failure_percent);
  if (!fails || dice_.percent(50)) MemoryStore::append(commit);
  if (fails) throw Error(Code::kUnavailable, "the database did not answer");
}

// Each seed has its own mix, since faults that all come at once hide one another.
Simulation::Simulation(uint64_t seed)
    : has_long_job_(seed % 1000 == 300 && seed < kFirstSeedWithRecovery), dice_(seed) {
  const auto sometimes = [&](int64_t most) { return dice_.percent(50) ? dice_.below(most) : 0; };
  faults_ = {sometimes(30), sometimes(80), sometimes(20), sometimes(20)};
  crash_percent_ = sometimes(12);
  // So low that the few small jobs of a seed are evicted and postponed.
  if (dice_.percent(50)) limits_.jobs_before_eviction = 0;
  if (dice_.percent(50)) limits_.large_job_pods = 1;
  // The first seeds are the oracle's, in which every report is decided on at once.
  if (seed > 3000 && seed % 2 == 1) limits_.report_pause = 2 * kSecond;
  install_runtimes(cluster_);
  if (seed >= kFirstSeedWithRecovery) cluster_.add_nodes();
  start_replica();
  leader_->commit();
  store_.failure_percent = sometimes(15);
}

void Simulation::start_replica() {
  // A start that meets a failing store is only tried again.
  const int64_t failures = std::exchange(store_.failure_percent, 0);
  leader_ = std::make_unique<Replica>(
      store_, cluster_, dice_, skew_, [this](const Json& object) { check_creation(object, store_, cluster_); },
      limits_);
  store_.failure_percent = failures;
}

// As the loop's, with a crash possible between any two of its parts.
void Simulation::turn() {
  const auto crashes = [&] {
    if (!dice_.percent(crash_percent_ / 3)) return false;
    start_replica();
    return true;
  };
  leader_->listen(faults_, /*everything=*/false);
  engine::Engine& engine = leader_->engine();
  std::string reporter;
  if (!engine.jobs().empty() && dice_.percent(8)) {
    reporter = dice_.one_of(engine.jobs()).first;
    engine.submit(
        engine::Report{reporter, ProgressReported{text_of({{"estimatedRemainingSeconds", steps_},
                                                           {"lastUpdatedTime", format_time(cluster_.now())}})}});
  }
  if (dice_.percent(4)) maintenance::prune(engine, maintenance::choose_prunable(store_, {.age = 0}, engine.now()));
  if (crashes() || !leader_->commit()) return;
  if (!reporter.empty()) acknowledged_[steps_] = reporter;
  if (crashes()) return;
  leader_->act();
  leader_->send(faults_, /*everything=*/false);
  crashes();
}

// Time passes unseen, and the API server forgets what happened meanwhile.
void Simulation::outage() {
  for (int64_t seconds = dice_.below(8); seconds > 0; --seconds) cluster_.tick(/*faults=*/true);
  cluster_.tick(/*faults=*/true, dice_.one_of(std::array{kSecond, kMinute, 10 * kMinute}));
  deposed_.reset();
  if (dice_.percent(50)) return start_replica();
  for (const auto& kind : leader_->kinds()) leader_->expire_watch(kind);
  leader_->send(Faults{.lost_request = 100}, /*everything=*/true);
}

void Simulation::step() {
  ++steps_;
  const int64_t roll = dice_.below(100);
  if (roll < 56) {
    turn();
  } else if (roll < 86) {
    cluster_.tick(/*faults=*/true);
  } else if (roll < 92) {
    meddle(cluster_, dice_);
  } else if (roll < 94) {
    leader_->expire_watch(dice_.one_of(leader_->kinds()));
  } else if (roll < 97) {
    outage();
  } else if (roll < 98) {
    const Millis jump = dice_.below(20 * kMinute) - 10 * kMinute;
    skew_ += jump;
    leader_->jump_clock(jump);
  } else {
    // The old leader goes on. What it had decided to send arrives, up to the moment at which its lease runs out.
    deposed_ = std::move(leader_);
    start_replica();
    turn();
    deposed_->send(faults_, /*everything=*/false);
  }
  if (!deposed_ || !dice_.percent(30)) return;
  const Position head = store_.head().position;
  store_.caller_is_deposed = true;
  const int64_t wanted = deposed_->effects_wanted();
  deposed_->listen(faults_, /*everything=*/false);
  if (deposed_->commit()) deposed_->act();
  store_.caller_is_deposed = false;
  if (store_.head().position != head || deposed_->effects_wanted() != wanted)
    throw Violation("a deposed leader has appended or acted");
}

void Simulation::run() {
  const bool has_study = dice_.percent(30);
  cluster_.create(has_study ? some_study("study", dice_) : some_job("first", dice_));
  if (dice_.percent(15)) cluster_.create(some_job("second", dice_));
  if (dice_.percent(15) && !cluster_.has_nodes()) cluster_.plan_restarts("first", 1 + dice_.below(3));
  if (has_long_job_) {
    cluster_.create(long_job("long"));
    cluster_.plan_restarts("long", 230 + dice_.below(100));
  }
  for (int64_t left = has_long_job_ ? 400
                                    : 10 + dice_.below(cluster_.has_nodes() ? 160
                                                       : has_study          ? 80
                                                                            : 50);
       left > 0; --left)
    step();

  deposed_.reset();
  store_.failure_percent = 0;
  // The hourly list brings whatever was dropped for want of an owner; an hour also outlasts any back-off or skew.
  const int most_hours = cluster_.has_nodes() ? 30 : 12;
  for (int hours = 0;; ++hours) {
    const int64_t version = cluster_.version(), wanted = leader_->effects_wanted();
    settle(*leader_, cluster_, has_long_job_ || cluster_.has_nodes() ? 600 : 200);
    if (hours > 0 && version == cluster_.version() && wanted == leader_->effects_wanted() &&
        leader_->engine().next_due() == 0)
      break;
    if (hours == most_hours) throw Violation("it does not converge");
    cluster_.tick(/*faults=*/false, kHour);
    for (const auto& kind : leader_->kinds()) leader_->expire_watch(kind);
  }
  check_convergence(store_, cluster_);
  check_replay(store_, leader_->engine());
  check_order(store_);
  check_acknowledged(store_, acknowledged_);
  check_draws(store_);
  check_recoveries(store_);
  check_rest();
  leader_.reset();
  if (dice_.percent(25)) check_rebuild(store_);
}

// Not even a restart makes a converged system write to the cluster.
void Simulation::check_rest() {
  start_replica();
  settle(*leader_, cluster_, 10);
  if (leader_->effects_wanted() != 0) throw Violation("a converged system wants to write");
}

void settle(Replica& replica, Cluster& cluster, int64_t most_seconds, const std::function<void()>& each_second) {
  constexpr int kMostTurns = 1000;
  for (int64_t seconds = 0; seconds <= most_seconds; ++seconds) {
    for (int turns = 0; turns == 0 || !replica.is_idle(); ++turns) {
      if (turns == kMostTurns) throw Violation("the engine does not come to rest within one second");
      replica.listen({}, /*everything=*/true);
      if (replica.commit()) replica.act();
      replica.send({}, /*everything=*/true);
    }
    if (each_second) each_second();
    const Millis due = replica.engine().next_due();
    if (!cluster.is_busy() && (due == 0 || due > replica.engine().now() + (cluster.has_nodes() ? 40 : 3) * kSecond))
      return;
    cluster.tick(/*faults=*/false);
  }
  throw Violation("it keeps working without end");
}

}  // namespace trainledger::simulation
