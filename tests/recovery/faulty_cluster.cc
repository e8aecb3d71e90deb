#include "tests/recovery/faulty_cluster.h"
#include <fmt/core.h>
#include "services/codec/observations.h"
#include "services/json/objects.h"
#include "services/output/patterns.h"
#include "services/output/reader.h"
#include "services/reduce/options.h"
#include "services/reduce/summary.h"
#include "services/reduce/troubles.h"
#include "tests/recovery/core.h"
#include "tests/simulation/dice.h"

namespace trainledger::test {
namespace {

constexpr Millis kStepTime = 10 * kSecond;
constexpr int64_t kStepsPerCheckpoint = 180;
constexpr Millis kStartUp = 5 * kMinute;
constexpr Millis kNotReadyAfter = 50 * kSecond;
constexpr Millis kBadNodeFailsAfter = kMinute;
constexpr Millis kLatency = kSecond;  // Of each controller, the scheduler, the kubelet and a read of output.
constexpr Millis kPeerNoticesAfter = 3 * kSecond;
constexpr Millis kStopTime = 5 * kSecond;
constexpr Millis kGracePeriod = 30 * kSecond;  // A rank that hangs takes it all.

constexpr std::array kLastWords = {
    "RuntimeError: CUDA error: uncorrectable ECC error encountered\n",
    "torch.distributed.DistBackendError: NCCL error: unhandled system error, ncclSystemError\n",
    "OSError: [Errno 5] Input/output error\n"};
constexpr const char* kLostPeer = "torch.distributed.DistBackendError: remote process exited, ncclRemoteError\n";

constexpr const char* kAfterReboot = "";

struct Node {
  std::string name;
  std::multiset<FaultKind> faults;
  bool is_ready = true;
  bool is_taken = false;
  int64_t freed = 0;  // The later, the higher.

  bool has(FaultKind kind) const { return faults.contains(kind); }
};

struct Rank {
  Pod pod;
  Node* node = nullptr;
  bool is_gone = false;

  bool runs() const { return !is_gone && pod.phase == PodPhase::kRunning; }
};

std::set<std::string> nodes_in(const Json& requirements) {
  std::set<std::string> nodes;
  for (const Json& requirement : requirements) nodes.insert(text(field(requirement, "values").at(0)));
  return nodes;
}

// The JobSet controller, the scheduler, the kubelets and the job's own program. Of the core's mind it knows only
// the JobSet that it is given, and it tells the core only of objects and output.
class FaultyCluster {
 public:
  FaultyCluster(const Trace& trace, int64_t ranks, uint64_t seed)
      : core_(ranks, static_cast<int64_t>(trace.nodes)),
        size_(ranks),
        dice_(seed),
        end_(kStart + trace.events.back().time) {
    for (size_t i = 0; i < trace.nodes; ++i)
      nodes_.push_back({.name = fmt::format("node-{}", i), .freed = -dice_.below(INT32_MAX)});
    for (const TraceEvent& event : trace.events)
      agenda_.emplace(kStart + event.time, [this, event] {
        event.begins ? begin_fault(nodes_[event.node], event.kind) : end_fault(nodes_[event.node], event.kind);
      });
  }

  Run run() {
    while (core_.now < end_ && !core_.job().outcome) turn();
    const JobSummary summary = reduce::summary_of(core_.job());
    return {static_cast<double>(step_ * kStepTime) / static_cast<double>(end_ - kStart),
            summary.goodput.value_or(GoodputSummary{}), summary.restarts, core_.quarantines(),
            core_.job().outcome ? core_.job().outcome->note.message : ""};
  }

 private:
  void turn() {
    const reduce::Decision decision = core_.decide();
    for (const Effect& effect : decision.effects) {
      if (sent_.insert(effect.key() + effect.uid).second)
        agenda_.emplace(core_.now + kLatency, [this, effect] { carry_out(effect); });
    }
    if (const std::string hang = reduce::occasion_of_hang(core_.job()); !hang.empty() && sent_.insert(hang).second)
      later(5 * kLatency, [this, hang] { save_all_output(hang); });

    Millis next = agenda_.empty() ? end_ : agenda_.begin()->first;
    for (const auto& [name, at] : decision.timers) {
      if (name != reduce::kStallTimer || !is_stepping()) next = std::min(next, at);
    }
    // Each step moves the stall timer on, so it is looked at again only when they stop.
    if (next_step_at_ != 0 && next_step_at_ <= next) {
      while (next_step_at_ <= next) take_step();
      return;
    }
    core_.now = std::max(core_.now, next);
    for (const auto& [name, at] : decision.timers) {
      if (at <= core_.now) core_.fold(TimerFired{{name, at}});
    }
    while (!agenda_.empty() && agenda_.begin()->first <= core_.now) agenda_.extract(agenda_.begin()).mapped()();
  }

  bool is_stepping() const { return next_step_at_ != 0 && next_step_at_ <= core_.now + kStepTime; }

  // Unless its JobSet has been replaced by then.
  void later(Millis delay, std::function<void()> action) {
    agenda_.emplace(core_.now + delay, [this, uid = uid_of(job_set_), action = std::move(action)] {
      if (uid_of(job_set_) == uid) action();
    });
  }

  void take_step() {
    core_.now = std::exchange(next_step_at_, next_step_at_ + kStepTime);
    std::string lines = fmt::format("step={} loss=0.5\n", ++step_);
    if (step_ % kStepsPerCheckpoint == 0) {
      lines += fmt::format("Saved checkpoint to /data/checkpoint-{}\n", step_);
      core_.record_strikes();
    }
    core_.fold(SamplesRecorded{.pod = ranks_.front().pod.uid, .container = "node", .samples = reader_.read(lines)});
    if (reduce::allowed_silence(core_.job()) <= kStepTime)
      throw std::logic_error("a job that steps would count as stalled");
  }

  void tell(const Rank& rank) { core_.observe(observation_of(rank.pod, std::string("default"), rank.is_gone)); }

  void carry_out(const Effect& effect) {
    if (effect.action == Effect::Action::kCreate) {
      sent_.erase(effect.key());
      job_set_ = core_.create_job_set(effect);
      later(kLatency, [this] { create_pods(); });
    } else if (effect.kind == names::kPod) {
      for (Rank& rank : ranks_) {
        if (rank.pod.uid == effect.uid) remove(rank);
      }
    } else {
      job_set_["metadata"]["deletionTimestamp"] = format_time(core_.now);
      core_.observe(observation_of(job_set_).value());
      later(kLatency, [this] {
        for (Rank& rank : ranks_) stop(rank);
        let_job_set_go();
      });
    }
  }

  void create_pods() {
    ranks_.clear();
    is_broken_ = is_hung_ = false;
    for (int64_t rank = 0; rank < size_; ++rank) tell(ranks_.emplace_back(Rank{core_.new_pod(rank)}));
    later(kLatency, [this] { schedule(); });
  }

  const Json& pod_template() const { return pod_spec(replicated_jobs(job_set_).at(0)); }

  // The best last.
  std::vector<Node*> offered_nodes() {
    const Json& affinity = field(pod_template(), "affinity", "nodeAffinity");
    std::set<std::string> excluded, disfavoured;
    for (const Json& term : field(affinity, "requiredDuringSchedulingIgnoredDuringExecution", "nodeSelectorTerms"))
      excluded = nodes_in(field(term, "matchFields"));
    for (const Json& term : field(affinity, "preferredDuringSchedulingIgnoredDuringExecution"))
      disfavoured = nodes_in(field(term, "preference", "matchFields"));
    std::vector<Node*> offered;
    for (Node& node : nodes_) {
      if (node.is_ready && !node.is_taken && !node.has(FaultKind::kDrain) && !excluded.contains(node.name))
        offered.push_back(&node);
    }
    std::ranges::sort(offered, {}, [&](const Node* node) {
      return std::tuple(!disfavoured.contains(node->name), node->freed, node);
    });
    return offered;
  }

  void schedule() {
    if (job_set_.is_null()) return;
    std::vector<Node*> offered = offered_nodes();
    for (Rank& rank : ranks_) {
      if (rank.is_gone || rank.node != nullptr) continue;
      rank.pod.unscheduled = offered.empty() ? Note{"Unschedulable", "no node is free", rank.pod.created_at} : Note{};
      if (!offered.empty()) {
        rank.node = offered.back();
        offered.pop_back();
        rank.node->is_taken = true;
        rank.pod.node = rank.node->name;
        rank.pod.scheduled_at = whole_seconds(core_.now);
      }
      tell(rank);
    }
    later(kLatency, [this] { start_pods(); });
  }

  void start_pods() {
    bool started_one = false;
    for (Rank& rank : ranks_) {
      if (rank.is_gone || rank.node == nullptr || rank.pod.phase != PodPhase::kPending || rank.pod.deleting_at != 0 ||
          rank.node->has(FaultKind::kLost))
        continue;
      started_one = true;
      rank.pod.phase = PodPhase::kRunning;
      rank.pod.containers[0].running_since = whole_seconds(core_.now);
      tell(rank);
      if (rank.node->has(FaultKind::kCrash) || rank.node->has(FaultKind::kHang)) {
        is_broken_ = true;
        later(kBadNodeFailsAfter, [this, &rank] { crash(rank, kLastWords[0]); });
      }
    }
    if (!started_one || is_broken_ || !std::ranges::all_of(ranks_, &Rank::runs)) return;
    const std::string& checkpoint = text(
        field(entry(field(field(pod_template(), "containers").at(0), "env"), names::kCheckpointVariable), "value"));
    step_ = parse_integer(checkpoint.substr(checkpoint.rfind('-') + 1)).value_or(0);
    reader_ = output::OutputReader();
    next_step_at_ = core_.now + kStartUp + kStepTime;
  }

  void break_training(bool hangs) {
    next_step_at_ = 0;
    is_broken_ = true;
    is_hung_ = is_hung_ || hangs;
  }

  void exit(Rank& rank, int64_t code, const char* reason = "Error") {
    Container& container = rank.pod.containers[0];
    container.exit = {code, reason, "", std::exchange(container.running_since, 0), whole_seconds(core_.now)};
    rank.pod.phase = PodPhase::kFailed;
  }

  void crash(Rank& rank, const char* last_words) {
    if (!rank.runs() || rank.pod.deleting_at != 0 || rank.node->has(FaultKind::kLost)) return;
    break_training(/*hangs=*/false);
    last_words == kAfterReboot ? exit(rank, 255, "Unknown") : exit(rank, 1);
    tell(rank);
    OutputSaved saved = last_words == kLostPeer ? lost_peer_ : patterns_.saved_output("", "node", last_words);
    saved.pod = rank.pod.uid;
    later(kLatency, [this, saved] { core_.fold(saved); });
    if (last_words == kLostPeer) return;
    later(kPeerNoticesAfter, [this] {
      for (Rank& peer : ranks_) crash(peer, kLostPeer);
    });
    later(2 * kLatency, [this] { fail_job_set(); });
  }

  void fail_job_set() {
    if (job_set_.contains("status") || is_terminating(job_set_)) return;
    job_set_["status"]["conditions"].push_back(make_condition("Failed", true, "FailedJobs", "a Job failed", core_.now));
    core_.observe(observation_of(job_set_).value());
  }

  void stop(Rank& rank) {
    if (rank.is_gone || rank.pod.deleting_at != 0) return;
    break_training(/*hangs=*/false);
    rank.pod.deleting_at = whole_seconds(core_.now);
    if (rank.node == nullptr || rank.pod.ended()) return remove(rank);
    tell(rank);
    later(is_hung_ ? kGracePeriod : kStopTime, [this, &rank] {
      if (!rank.node->has(FaultKind::kLost)) remove(rank);
    });
  }

  void remove(Rank& rank) {
    if (rank.is_gone) return;
    if (rank.runs() && !rank.node->has(FaultKind::kLost)) exit(rank, 143);
    rank.is_gone = true;
    if (rank.node != nullptr) {
      rank.node->is_taken = false;
      rank.node->freed = ++freed_;
    }
    tell(rank);
    let_job_set_go();
  }

  void let_job_set_go() {
    if (!is_terminating(job_set_) || !std::ranges::all_of(ranks_, &Rank::is_gone)) return;
    later(kLatency, [this] { core_.observe(observation_of(std::exchange(job_set_, {}), /*deleted=*/true).value()); });
  }

  // No rank has anything to say, and all fell silent together.
  void save_all_output(const std::string& occasion) {
    for (const Rank& rank : ranks_) {
      if (rank.runs() && !rank.node->has(FaultKind::kLost))
        core_.fold(OutputSaved{{.pod = rank.pod.uid,
                                .container = "node",
                                .text = "",
                                .occasion = occasion,
                                .last_line_at = core_.job().progress.heard_at}});
    }
  }

  Rank* rank_on(const Node& node) {
    const auto found =
        std::ranges::find_if(ranks_, [&](const Rank& rank) { return rank.node == &node && !rank.is_gone; });
    return found == ranks_.end() ? nullptr : &*found;
  }

  void begin_fault(Node& node, FaultKind kind) {
    node.faults.insert(kind);
    if (kind == FaultKind::kLost) {
      agenda_.emplace(core_.now + kNotReadyAfter, [this, &node] {
        if (node.has(FaultKind::kLost) && std::exchange(node.is_ready, false))
          core_.set_node(node.name, {reasons::kNodeNotReady, "its kubelet is silent", whole_seconds(core_.now)});
      });
    }
    Rank* rank = rank_on(node);
    if (rank == nullptr || rank->pod.ended() || rank->pod.deleting_at != 0) return;
    if (kind == FaultKind::kDrain) {
      rank->pod.disruption = {"EvictionByEvictionAPI", "the node is drained", whole_seconds(core_.now)};
      stop(*rank);
      later(2 * kLatency, [this] { fail_job_set(); });
    } else if (kind == FaultKind::kCrash) {
      crash(*rank, dice_.one_of(kLastWords));
    } else if (rank->runs()) {
      break_training(/*hangs=*/true);
    }
  }

  void end_fault(Node& node, FaultKind kind) {
    if (node.faults.empty()) return;
    node.faults.erase(node.has(kind) ? node.faults.find(kind) : node.faults.begin());
    if (kind == FaultKind::kLost && !node.has(FaultKind::kLost)) {
      if (!std::exchange(node.is_ready, true)) core_.set_node(node.name, {});
      // Its processes did not survive.
      if (Rank* rank = rank_on(node)) rank->pod.deleting_at != 0 ? remove(*rank) : crash(*rank, kAfterReboot);
    }
    if (std::ranges::any_of(ranks_,
                            [](const Rank& rank) { return !rank.is_gone && rank.pod.phase == PodPhase::kPending; }))
      schedule();
  }

  Core core_;
  int64_t size_;
  simulation::Dice dice_;
  Millis end_;
  std::vector<Node> nodes_;
  int64_t freed_ = 0;
  std::multimap<Millis, std::function<void()>> agenda_;
  std::set<std::string> sent_;
  output::FailurePatterns patterns_;
  OutputSaved lost_peer_ = patterns_.saved_output("", "node", kLostPeer);

  Json job_set_;
  std::vector<Rank> ranks_;
  output::OutputReader reader_;
  bool is_broken_ = false;
  bool is_hung_ = false;
  int64_t step_ = 0;
  Millis next_step_at_ = 0;
};

}  // namespace

Run run_through(const Trace& trace, int64_t ranks, uint64_t seed) { return FaultyCluster(trace, ranks, seed).run(); }

}  // namespace trainledger::test
