#pragma once

#include <algorithm>
#include <map>
#include "services/model/recovery.h"

namespace trainledger::reduce {

// A failure goes on a node's record only once the job has done better elsewhere.
enum class Charge { kNone, kPending, kProven };
constexpr auto names_of(Charge) { return std::array{"None", "Pending", "Proven"}; }

// A node that one job has had trouble on.
struct Suspect {
  Millis at = 0;
  int64_t times = 0;
  Blame blame = Blame::kPossible;
  Charge charge = Charge::kNone;
  bool unfenced = false;

  using IsRecord = void;
  static void fields(auto& self, auto visit) {
    visit("at", self.at);
    visit("blame", self.blame);
    visit("charge", self.charge);
    visit("times", self.times);
    visit("unfenced", self.unfenced);
  }
  bool operator==(const Suspect&) const = default;
};

struct Recovery {
  std::vector<RecoveryDecision> decisions;  // The last, and those about attempts whose pods the job has.

  std::optional<AttemptPlan> plan;
  bool plan_is_used = false;
  std::map<std::string, Suspect> suspects;  // By node.
  bool has_pending_charges = false;
  int64_t retries = 0;
  int64_t counted_retries = 0;
  int64_t fruitless = 0;
  int64_t relaxations = 0;  // How often exclusions were given up since the last failure.
  int64_t nodes_needed = 0;
  std::optional<int64_t> furthest_step;
  std::optional<int64_t> furthest_saved_step;
  std::optional<double> furthest_epoch;

  // What was decided, and not only advised, about that JobSet; else nullptr.
  const RecoveryDecision* decision_on(const std::string& job_set) const {
    const auto found = std::ranges::find_if(
        decisions, [&](const RecoveryDecision& decision) { return !decision.advice && decision.job_set == job_set; });
    return found == decisions.end() ? nullptr : &*found;
  }
  // The last of this trouble and class; else nullptr.
  const RecoveryDecision* last_of(Trouble trouble, FailureClass failure_class) const {
    const auto found = std::find_if(decisions.rbegin(), decisions.rend(), [&](const RecoveryDecision& decision) {
      return decision.trouble == trouble && decision.failure_class == failure_class;
    });
    return found == decisions.rend() ? nullptr : &*found;
  }

  using IsRecord = void;
  static void fields(auto& self, auto visit) {
    visit("countedRetries", self.counted_retries);

    visit("decisions", self.decisions);
    visit("fruitless", self.fruitless);
    visit("furthestEpoch", self.furthest_epoch);
    visit("furthestSavedStep", self.furthest_saved_step);
    visit("furthestStep", self.furthest_step);
    visit("hasPendingCharges", self.has_pending_charges);
    visit("nodesNeeded", self.nodes_needed);
    visit("plan", self.plan);
    visit("planIsUsed", self.plan_is_used);
    visit("relaxations", self.relaxations);
    visit("retries", self.retries);
    visit("suspects", self.suspects);
  }
  bool operator==(const Recovery&) const = default;
};

}  // namespace trainledger::reduce
