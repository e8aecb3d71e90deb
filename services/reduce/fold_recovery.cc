// What recovery has decided, and what that teaches about nodes.
#include <fmt/core.h>
#include "services/reduce/folds.h"
#include "services/reduce/plan.h"
#include "services/reduce/troubles.h"

namespace trainledger::reduce {
namespace {

constexpr Millis kSuspicionLife = 14 * kDay;
constexpr Millis kProofRun = kHour;
constexpr int64_t kChargesOfOneBadRun = 3;
constexpr int64_t kRanksPerFurtherCharge = 16;

void settle_charges(Recovery& recovery, Charge outcome) {
  for (auto& [node, suspect] : recovery.suspects) {
    if (suspect.charge == Charge::kPending) suspect.charge = outcome;
  }
  recovery.has_pending_charges = false;
}

void note_suspects(Job& job, const RecoveryDecision& decision, Millis now) {
  Recovery& recovery = job.recovery;
  std::erase_if(recovery.suspects, [&](const auto& item) {
    return item.second.blame == Blame::kPossible || item.second.at + kSuspicionLife < now;
  });
  for (const std::string& node : decision.nodes) {
    Suspect& suspect = recovery.suspects[node];
    if (decision.blame == Blame::kPossible && suspect.at != 0) continue;
    suspect = {now, suspect.times + 1, decision.blame,
               decision.blame == Blame::kShown ? Charge::kPending : Charge::kNone};
  }
  const auto pending =
      std::ranges::count(recovery.suspects, Charge::kPending, [](const auto& item) { return item.second.charge; });
  recovery.has_pending_charges = pending > 0;
  // A job that fails wherever it runs convicts no node.
  if (!decision.retries || pending > kChargesOfOneBadRun + trainer_ranks(job) / kRanksPerFurtherCharge)
    settle_charges(recovery, Charge::kNone);
}

}  // namespace

void prove_charges(Job& job, Millis now) {
  Recovery& recovery = job.recovery;
  if (!recovery.has_pending_charges) return;
  if (job.outcome) return settle_charges(recovery, job.outcome->succeeded ? Charge::kProven : Charge::kNone);
  const RecoveryDecision& last = recovery.decisions.back();
  const Stint* stint = job.work.stint_of(job.attempt_count());
  if (last.attempt >= job.attempt_count() || stint == nullptr || !stint->first_step ||
      (stint->last_step <= recovery.furthest_step && stint->last_epoch <= recovery.furthest_epoch) ||
      now - stint->first_at < std::min(2 * last.run_time, kProofRun))
    return;
  // Where it runs now it has done no worse.
  for (const PodRecord* record : pods_of_present_attempt(job)) {
    if (const auto found = recovery.suspects.find(record->pod.node);
        found != recovery.suspects.end() && found->second.charge == Charge::kPending)
      found->second.charge = Charge::kNone;
  }
  settle_charges(recovery, Charge::kProven);
}

void fold_decision(const Fold& fold, const RecoveryDecision& decision) {
  Job& job = fold.job;
  Recovery& recovery = job.recovery;
  const std::string message = fmt::format("{}: {}{}", decision.evidence,
                                          decision.advice ? "if trainledger managed it, " : "", decision.verdict);
  const auto pod = job.pods.find(decision.pod);
  fold.tell(0,
            decision.advice    ? "WouldRecover"
            : decision.retries ? "Recovering"
                               : "NotRecovered",
            message, pod == job.pods.end() ? "" : pod->second.pod.name);
  fold.history.timeline.back().warning = decision.trouble != Trouble::kResumed;

  constexpr size_t kMostDecisions = 2 * kMostAttemptsWithPods;
  std::erase_if(recovery.decisions,
                [&](const RecoveryDecision& old) { return old.attempt != 0 && old.attempt <= job.archived_count; });
  if (recovery.decisions.size() >= kMostDecisions) recovery.decisions.erase(recovery.decisions.begin());
  recovery.decisions.push_back(decision);

  if (decision.trouble == Trouble::kUnplaced)
    recovery.relaxations = std::min(recovery.relaxations + 1, kMostRelaxations);
  if (!fails_attempt(decision.trouble)) return;

  recovery.fruitless = decision.fruitless;
  recovery.furthest_step = std::max(recovery.furthest_step, decision.step);
  if (const Stint* stint = job.work.stint_of(decision.attempt))
    recovery.furthest_epoch = std::max(recovery.furthest_epoch, stint->last_epoch);
  if (const auto saved = job.work.newest_checkpoint())
    recovery.furthest_saved_step = std::max(recovery.furthest_saved_step, saved->step);
  recovery.counted_retries += decision.retries && decision.counted ? 1 : 0;
  if (decision.advice) return;
  recovery.retries += decision.retries ? 1 : 0;
  recovery.relaxations = 0;
  if (decision.reason == reasons::kDamagedCheckpoint && !job.work.checkpoints.empty()) job.work.checkpoints.pop_back();
  std::set<std::string> nodes;
  for (const PodRecord* record : pods_of_present_attempt(job)) nodes.insert(record->pod.node);
  if (!nodes.empty() && !nodes.contains("")) recovery.nodes_needed = std::ssize(nodes);
  note_suspects(job, decision, fold.event.time);
}

void fold_plan(const Fold& fold, const AttemptPlan& plan) {
  Recovery& recovery = fold.job.recovery;
  recovery.plan = plan;
  recovery.plan_is_used = false;
  if (plan != AttemptPlan{.attempt = 1}) fold.tell(0, "Planned", describe_plan(plan));
}

void fold_abandonment(const Fold& fold, const PodsAbandoned& abandoned) {
  for (auto& [uid, record] : fold.job.pods)
    record.abandoned = record.abandoned || (record.live() && abandoned.nodes.contains(record.pod.node));
  for (const std::string& node : abandoned.nodes) {
    Suspect& suspect = fold.job.recovery.suspects[node];
    if (suspect.blame == Blame::kPossible) suspect = {fold.event.time, 1, Blame::kLikely};
    suspect.unfenced = true;
  }
  fold.warn(0, "PodsAbandoned",
            fmt::format("the pods on {} do not stop, and are deleted by force; {}", describe_nodes(abandoned.nodes),
                        abandoned.may_train_on ? "they may still train and write checkpoints"
                                               : "their peers have stopped, so they can take no further step"));
}

}  // namespace trainledger::reduce
