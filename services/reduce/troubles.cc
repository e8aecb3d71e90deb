#include "services/reduce/troubles.h"
#include <fmt/core.h>
#include "services/reduce/decide.h"
#include "services/reduce/diagnosis.h"
#include "services/reduce/legacy.h"
#include "services/reduce/options.h"
#include "services/reduce/plan.h"

namespace trainledger::reduce {
namespace {

// For the output of the rank that failed first, which the watches may tell of after the others.
constexpr Millis kCauseWait = 10 * kSecond;
constexpr Millis kOtherRanksWait = 2 * kSecond;
constexpr Millis kTailWait = 15 * kSecond;
constexpr Millis kFrozenWait = 10 * kSecond;
// After our own outage, the output of all jobs has to be caught up with.
constexpr Millis kCatchUpWait = 2 * kMinute;
constexpr Millis kPlacementWait = 5 * kMinute;
constexpr size_t kMostNodesSuspected = 128;

using Finder = std::optional<Symptom>;

bool has_exceeded_own_deadline(const Job& job, const Condition& failed) {
  return contains(failed.reason + failed.message, reasons::kDeadlineExceeded) ||
         std::ranges::any_of(job.warnings, [&](const auto& item) {
           return item.second.note.reason == reasons::kDeadlineExceeded &&
                  item.second.last_at >= job.job_set.created_at();
         });
}

Symptom symptom_of_fault(const Job& job, const Failure& failure, const Pods& pods) {
  const PodRecord& record = *failure.record;
  const bool is_disrupted =
      record.fault->container.empty() && !failure.is_told_by_output && failure.failure_class != FailureClass::kUnknown;
  const bool is_told =
      (record.saved_output || record.fault->exit.reason == "OOMKilled") && !record.only_lost_its_peer();
  const bool is_certain = is_disrupted || (is_told && (failure.failure_class == FailureClass::kInfrastructure ||
                                                       std::ranges::none_of(pods, [](const PodRecord* one) {
                                                         return one->live() || (one->fault && !one->saved_output);
                                                       })));
  Symptom symptom{.due = std::max(record.fault_seen_at, job.unobserved_until) + (is_certain ? 0
                                                                                 : is_told  ? kOtherRanksWait
                                                                                            : kCauseWait),
                  .pod = &record,
                  .failure_class = failure.failure_class,
                  .reason = failure.note.reason,
                  .evidence = failure.note.message + (is_disrupted || contains(failure.note.message, failure.evidence)
                                                          ? ""
                                                          : " (" + failure.evidence + ")")};
  const bool is_elsewhere =
      failure.is_told_by_output && record.match() != nullptr && (record.match()->remote || record.match()->secondary);
  if (failure.failure_class == FailureClass::kPreemption || is_elsewhere) return symptom;
  symptom.nodes = {record.pod.node};
  // A node that runs short of memory or disk may do so because of the job.
  const bool is_shown = failure.failure_class == FailureClass::kInfrastructure && failure.note.reason != "Evicted";
  symptom.blame = is_shown                                       ? Blame::kShown
                  : failure.failure_class == FailureClass::kCode ? Blame::kPossible
                                                                 : Blame::kLikely;
  return symptom;
}

Finder find_failure(const Job& job, const Pods& pods) {
  const Condition* failed = job.job_set.condition("Failed");
  if (failed == nullptr && (job.suspended() || job.job_set.suspended())) return std::nullopt;
  const auto failure = first_failure(job, pods);
  if (failure && failure->record->fault) return symptom_of_fault(job, *failure, pods);
  if (failed == nullptr) return std::nullopt;
  Symptom symptom{.due = std::max(failed->since, job.unobserved_until) + kCauseWait,
                  .reason = failed->reason,
                  .evidence = "its JobSet failed: " + failed->message};
  if (has_exceeded_own_deadline(job, *failed)) {
    symptom.failure_class = FailureClass::kCode;
  } else if (failure) {
    symptom.pod = failure->record;
    symptom.reason = failure->note.reason;
    symptom.evidence = failure->note.message;
  }
  return symptom;
}

// A job that is still heard from is training, whatever its node's kubelet does.
Finder find_lost_node(const Job& job, const Pods& pods) {
  Finder found;
  for (const PodRecord* record : pods) {
    const Millis since = record->live() ? not_ready_since(job, record->pod.node) : 0;
    if (since == 0) continue;
    if (!found) {
      const Millis silence = allowed_silence(job);
      found = {
          Trouble::kNodeLost,
          std::max({since, job.progress.heard_at, job.unobserved_until}) + earliest(kLostNodeWait, silence),
          record,
          FailureClass::kInfrastructure,
          "NodeLost",
          fmt::format("{} is lost: the node has not been ready since {}", describe_pod(*record), format_time(since)),
          {},
          Blame::kShown};
    }
    found->nodes.insert(record->pod.node);
  }
  return found;
}

// The others wait for it, and some say so.
const PodRecord* first_to_fall_silent(const Job& job, Pods pods) {
  std::erase_if(
      pods, [](const PodRecord* record) { return !record->saved_output || record->saved_output->last_line_at == 0; });
  if (pods.size() < 2) return nullptr;
  const auto last_line = [](const PodRecord* record) { return record->saved_output->last_line_at; };
  std::ranges::partial_sort(pods, pods.begin() + 2, {}, last_line);
  const Millis margin = kSecond + static_cast<Millis>(2 * job.rhythm.usual_gap);
  const bool used_to_print = last_line(pods[0]) >= job.progress.heard_at - allowed_silence(job);
  return used_to_print && last_line(pods[1]) - last_line(pods[0]) > margin ? pods[0] : nullptr;
}

void blame_hang(const Job& job, const Pods& pods, Symptom& hang) {
  const auto blame = [&](const PodRecord* record, Blame how, const std::string& why) {
    hang.pod = record;
    hang.nodes = {record->pod.node};
    hang.blame = how;
    if (how == Blame::kShown) hang.failure_class = FailureClass::kInfrastructure;
    hang.evidence += fmt::format("; {} {}", describe_pod(*record), why);
  };
  for (const PodRecord* record : pods) {
    if (const auto node = job.node_problems.find(record->pod.node);
        node != job.node_problems.end() && node->second.until == 0)
      return blame(record, Blame::kShown, "has a node that reports " + node->second.note.reason);
    if (const PatternMatch* match = record->match(); match != nullptr &&
                                                     match->failure_class == FailureClass::kInfrastructure &&
                                                     !match->secondary && !match->remote)
      return blame(record, Blame::kShown, "has output that matches the pattern " + match->name);
  }
  if (pods.size() > 1 && std::ranges::count_if(pods, &PodRecord::only_lost_its_peer) == std::ssize(pods) - 1)
    return blame(*std::ranges::find_if_not(pods, &PodRecord::only_lost_its_peer), Blame::kLikely,
                 "is the only one that does not wait for another");
  if (const PodRecord* first = first_to_fall_silent(job, pods))
    return blame(first, Blame::kLikely, "fell silent first");
  for (const PodRecord* record : pods) hang.nodes.insert(record->pod.node);
  if (hang.nodes.size() == 1) hang.blame = Blame::kLikely;
  if (hang.nodes.size() > kMostNodesSuspected) hang.nodes.clear();
}

const PodRecord* first_frozen(const Pods& pods) {
  const auto found = std::ranges::find_if(
      pods, [](const PodRecord* record) { return record->live() && record->pod.frozen_since != 0; });
  return found == pods.end() ? nullptr : *found;
}

std::string occasion_at(Millis hung_since) { return fmt::format("{} hung", hung_since); }

// From when the job counts as hung; 0 if nothing says that it will.
Millis hang_time(const Job& job, const Pods& pods) {
  const Millis silence = allowed_silence(job);
  if (job.suspended() || silence == 0) return 0;
  const PodRecord* frozen = first_frozen(pods);
  // The job may do well without the process that is stopped.
  const Millis frozen_wait = std::max(kFrozenWait, 4 * job.rhythm.longest_gap.get());
  const Millis by_frozen =
      frozen == nullptr ? 0
                        : std::max(frozen->pod.frozen_since, job.progress.heard_at) + earliest(frozen_wait, silence);
  // Once a rank has finished, the others may be writing the result.
  const bool is_finishing = std::ranges::any_of(pods, [&](const PodRecord* record) {
    return record->pod.phase == PodPhase::kSucceeded && is_trainer_pod(job, record->pod);
  });
  if (is_finishing || !is_stall_a_hang(job)) return by_frozen;
  const Millis stall = stall_time(job, current_pods(job));
  if (!job.has_fired(kStallTimer, stall)) return by_frozen;
  return earliest(by_frozen, std::max(stall, job.unobserved_until + earliest(kCatchUpWait, silence)));
}

Finder find_hang(const Job& job, Pods pods) {
  const Millis since = hang_time(job, pods);
  if (since == 0) return std::nullopt;
  std::erase_if(pods, [](const PodRecord* record) { return !record->live() || record->started_at == 0; });
  if (pods.empty()) return std::nullopt;
  const std::string occasion = occasion_at(since);
  const bool has_all_output = std::ranges::all_of(pods, [&](const PodRecord* record) {
    return record->saved_output && record->saved_output->occasion == occasion;
  });
  Symptom hang{Trouble::kHang, since + (has_all_output || job.time < since ? 0 : kTailWait), pods.front(),
               FailureClass::kUnknown, "Hung"};
  if (const PodRecord* frozen = first_frozen(pods)) {
    hang.pod = frozen;
    hang.evidence = fmt::format("{} has had a stopped process since {}", describe_pod(*frozen),
                                format_time(frozen->pod.frozen_since));
  } else {
    hang.evidence = "there was no progress for " + format_duration(allowed_silence(job));
    blame_hang(job, pods, hang);
  }
  return hang;
}

// A job that keeps failing on the nodes that it falls back to waits longer for others.
Finder find_unplaced_pod(const Job& job, const Pods& pods) {
  const Recovery& recovery = job.recovery;
  if (!recovery.plan || recovery.plan->excluded.empty() || job.suspended()) return std::nullopt;
  for (const PodRecord* record : pods) {
    if (!record->live() || record->pod.unscheduled.reason != "Unschedulable") continue;
    const Millis wait = kPlacementWait << std::clamp<int64_t>(recovery.fruitless - 1, 0, 4);
    return Symptom{Trouble::kUnplaced,
                   record->pod.created_at + wait,
                   record,
                   FailureClass::kUnknown,
                   "Unschedulable",
                   fmt::format("{} found no place within {} without {}", describe_pod(*record), format_duration(wait),
                               describe_nodes(recovery.plan->excluded))};
  }
  return std::nullopt;
}

bool is_decided(const Job& job) {
  if (recovers(job)) return job.recovery.decision_on(job.job_set.uid()) != nullptr;
  return !job.recovery.decisions.empty() && job.recovery.decisions.back().attempt >= job.attempt_count();
}

bool may_have_trouble(const Job& job) {
  return (wants_recovery(job) || recovers(job)) && !job.outcome && !job.concluded() && !job.job_set.is_null() &&
         job.stop_reason().empty() && !is_decided(job);
}

}  // namespace

Pods pods_of_present_attempt(const Job& job) {
  Pods pods;
  if (job.attempts.empty() || (job.attempts.back().job_set != job.job_set.uid() && !job.is_batch_job())) return pods;
  for (const auto& [uid, record] : job.pods) {
    if (record.attempt == job.attempt_count()) pods.push_back(&record);
  }
  std::ranges::stable_sort(pods, {}, [](const PodRecord* record) {
    return std::tie(record->pod.replicated_job, record->pod.job_index, record->pod.index);
  });
  return pods;
}

Millis not_ready_since(const Job& job, const std::string& node) {
  const auto found = job.node_problems.find(node);
  const bool is_lost = found != job.node_problems.end() && found->second.until == 0 &&
                       found->second.note.reason == reasons::kNodeNotReady;
  return is_lost ? std::max<Millis>(found->second.note.since, 1) : 0;
}

std::string occasion_of_hang(const Job& job) {
  const Millis since = may_have_trouble(job) ? hang_time(job, pods_of_present_attempt(job)) : 0;
  return since != 0 && since <= job.time ? occasion_at(since) : "";
}

std::optional<Symptom> symptom_of(const Job& job) {
  if (!may_have_trouble(job) || (job.is_legacy() && legacy_success(job))) return std::nullopt;
  // One that someone else deleted is simply made again.
  if (job.job_set_gone && !job.job_set_vanished && !job.job_set.has_ended()) return std::nullopt;
  const Pods pods = pods_of_present_attempt(job);
  Finder first = find_failure(job, pods);
  // A batch Job has its own retries for the faults of its code.
  if (first && job.is_batch_job() && first->failure_class != FailureClass::kInfrastructure &&
      first->failure_class != FailureClass::kPreemption)
    first.reset();
  if (!job.has_job_set() || job.job_set.has_ended() || job.suspended()) return first;

  // The ranks that lose their peer on a lost node fail before the node is given up.
  Finder lost = find_lost_node(job, pods);
  if (first && lost && first->blame != Blame::kShown) {
    lost->due = std::min(lost->due, first->due);
    return lost;
  }
  if (first) return first;
  for (const Finder& other : {lost, find_hang(job, pods), find_unplaced_pod(job, pods)}) {
    if (other && (!first || other->due < first->due)) first = other;
  }
  return first;
}

}  // namespace trainledger::reduce
