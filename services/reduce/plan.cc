#include "services/reduce/plan.h"
#include <fmt/core.h>
#include "services/reduce/troubles.h"

namespace trainledger::reduce {
namespace {

constexpr Millis kExclusion = kDay;  // For each time that the node was blamed.
constexpr Millis kRecentBlame = kHour;
// Each is a line in every pod's affinity.
constexpr size_t kMostNodesAvoided = 128;

struct Candidate {
  bool must_be_left_out;
  Millis at;
  std::string node;
};

// The newest first.
std::vector<Candidate> candidates_of(const Job& job, const Fleet& fleet, Millis now, int64_t relaxations) {
  std::vector<Candidate> candidates;
  for (const auto& [node, suspect] : job.recovery.suspects) {
    const auto record = fleet.records.find(node);
    if (record != fleet.records.end() && record->second.cleared_at >= suspect.at) continue;
    const Millis term = relaxations == 0 ? kExclusion * suspect.times : relaxations == 1 ? kRecentBlame : 0;
    candidates.push_back({suspect.blame != Blame::kPossible && now < suspect.at + term, suspect.at, node});
  }
  for (const auto& [node, record] : fleet.records) {
    if (record.is_quarantined(now) || is_on_probation(record, now))
      candidates.push_back({record.is_quarantined(now) && relaxations == 0, record.quarantine->since, node});
  }
  std::ranges::stable_sort(candidates, std::greater(), &Candidate::at);
  return candidates;
}

}  // namespace

AttemptPlan plan_of(const Job& job, const Fleet& fleet, Millis now, int64_t relaxations) {
  AttemptPlan plan{.attempt = job.attempt_count() + 1, .checkpoint = job.work.newest_checkpoint()};
  for (const auto& [node, record] : fleet.records) {
    if (record.is_quarantined(now) && !record.quarantine->automatic) plan.excluded.insert(node);
  }
  const int64_t spare = fleet.size - fleet.not_ready - std::max<int64_t>(job.recovery.nodes_needed, 1);
  size_t room = fleet.size == 0 ? kMostNodesAvoided : std::clamp<int64_t>(spare, 0, kMostNodesAvoided);
  const auto candidates = candidates_of(job, fleet, now, relaxations);
  for (const Candidate& candidate : candidates) {
    if (!candidate.must_be_left_out || plan.excluded.contains(candidate.node)) continue;
    // One that is not ready has been counted out already.
    if (not_ready_since(job, candidate.node) != 0) room = std::min(room + 1, kMostNodesAvoided);
    if (plan.excluded.size() < room) plan.excluded.insert(candidate.node);
  }
  // A preference that rules out more than can be spared no longer tells the worst nodes from the others.
  const size_t spare_to_prefer = std::max<size_t>(room - std::min(room, plan.excluded.size()), 1);
  for (const Candidate& candidate : candidates) {
    if (!plan.excluded.contains(candidate.node) && plan.disfavoured.size() < spare_to_prefer)
      plan.disfavoured.insert(candidate.node);
  }
  for (const auto& [node, suspect] : job.recovery.suspects) {
    if (suspect.unfenced) plan.unfenced.insert(node);
  }
  return plan;
}

std::string describe_nodes(const std::set<std::string>& nodes) {
  constexpr size_t kNamed = 5;
  std::vector<std::string> named(nodes.begin(), nodes.end());
  named.resize(std::min(named.size(), kNamed));
  return fmt::format("{} {}{}", nodes.size() == 1 ? "node" : "nodes", join(named, ", "),
                     nodes.size() > kNamed ? fmt::format(" and {} more", nodes.size() - kNamed) : "");
}

std::string describe_plan(const AttemptPlan& plan) {
  std::string sentence = fmt::format("attempt {} gets {}", plan.attempt,
                                     plan.checkpoint ? "the checkpoint " + plan.checkpoint->path : "no checkpoint");
  if (!plan.excluded.empty()) sentence += "; it leaves out " + describe_nodes(plan.excluded);
  if (!plan.disfavoured.empty()) sentence += "; it avoids " + describe_nodes(plan.disfavoured) + " if it can";
  return sentence;
}

}  // namespace trainledger::reduce
