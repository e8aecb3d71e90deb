#include <fmt/core.h>

#include <algorithm>

#include "services/json/utf8.h"
#include "services/model/strings.h"
#include "services/reduce/attempts.h"
#include "services/reduce/diagnosis.h"

namespace trainledger::reduce {
namespace {

struct Disruption {
  std::string_view cause;  // Kubernetes's word, in the pod's status or its DisruptionTarget condition.
  std::string_view reason;
  FailureClass failure_class;
};

constexpr std::array kDisruptions = {
    Disruption{"PreemptionByScheduler", "Preempted", FailureClass::kPreemption},
    Disruption{"Preempting", "Preempted", FailureClass::kPreemption},
    Disruption{"EvictionByEvictionAPI", "Evicted", FailureClass::kPreemption},
    Disruption{"Terminated", "NodeShutdown", FailureClass::kPreemption},
    Disruption{"Shutdown", "NodeShutdown", FailureClass::kPreemption},
    Disruption{"NodeShutdown", "NodeShutdown", FailureClass::kPreemption},
    Disruption{"Evicted", "Evicted", FailureClass::kInfrastructure},
    Disruption{"TerminationByKubelet", "Evicted", FailureClass::kInfrastructure},
    Disruption{"DeletionByTaintManager", "Evicted", FailureClass::kInfrastructure},
    Disruption{"DeletionByPodGC", "NodeLost", FailureClass::kInfrastructure},
    Disruption{"NodeLost", "NodeLost", FailureClass::kInfrastructure},
    Disruption{"Unknown", "NodeRestarted", FailureClass::kInfrastructure},  // What a runtime says after a reboot.
    Disruption{"UnexpectedAdmissionError", "UnexpectedAdmissionError", FailureClass::kInfrastructure},
    Disruption{"ContainerStatusUnknown", "ContainerStatusUnknown", FailureClass::kInfrastructure},
};

// A node's condition turns bad some time after the trouble began.
constexpr Millis kNodeReportDelay = kMinute;

const Disruption* disruption_of(const Exit& exit) {
  const auto* found = std::ranges::find(kDisruptions, exit.reason, &Disruption::cause);
  return found == kDisruptions.end() ? nullptr : found;
}

std::string reason_of(const Exit& exit) {
  if (const Disruption* disruption = disruption_of(exit)) return std::string(disruption->reason);
  return exit.reason.empty() ? "Error" : exit.reason;
}

void classify(const Job& job, Failure& failure) {
  const PodRecord& record = *failure.record;
  const Exit& exit = record.fault->exit;
  const auto conclude = [&](FailureClass failure_class, std::string evidence) {
    failure.failure_class = failure_class;
    failure.evidence = std::move(evidence);
  };
  if (reason_of(exit) == "Evicted" && contains(exit.message, "exceed") && contains(exit.message, "limit"))
    return conclude(FailureClass::kCode, "it went over its limit of storage");
  if (const Disruption* disruption = disruption_of(exit)) return conclude(disruption->failure_class, exit.reason);
  failure.is_told_by_output = record.saved_output && exit.reason != "OOMKilled" && exit.reason != "StartError";
  if (exit.reason == "OOMKilled") return conclude(FailureClass::kCode, "it went over its memory limit");
  if (const auto node = job.node_problems.find(record.pod.node); node != job.node_problems.end()) {
    const NodeProblem& problem = node->second;
    if (problem.note.since <= exit.finished_at + kNodeReportDelay &&
        (problem.until == 0 || problem.until >= exit.finished_at)) {
      return conclude(FailureClass::kInfrastructure,
                      fmt::format("node {} reported {}", node->first, problem.note.reason));
    }
  }
  if (const PatternMatch* match = record.match()) {
    return conclude(match->failure_class, "its output matches the pattern " + match->name);
  }
  if (exit.reason == "StartError" || (exit.code > 0 && exit.code < 128))
    return conclude(FailureClass::kCode, fmt::format("exit code {}", exit.code));
  conclude(FailureClass::kUnknown, exit.code > 128 ? fmt::format("it was ended by signal {}", exit.code - 128) : "");
}

// With no fault to blame, the JobSet failed because a pod was deleted under it, unless a Job ran out of time.
std::optional<Failure> first_deletion(const Job& job, const Pods& pods) {
  const bool own_verdict =
      job.outcome && (!job.outcome->from_job_set || contains(job.outcome->note.message, "DeadlineExceeded"));
  const bool timed_out = std::ranges::any_of(
      job.warnings, [](const auto& item) { return item.second.note.reason == reasons::kDeadlineExceeded; });
  const PodRecord* first = nullptr;
  for (const PodRecord* record : pods) {
    if (record->stop_asked_at != 0 && (first == nullptr || record->stop_asked_at < first->stop_asked_at))
      first = record;
  }
  if (first == nullptr || own_verdict || timed_out) return std::nullopt;
  return Failure{first,
                 {"PodDeleted", describe_pod(*first) + " was deleted while it ran", first->stop_asked_at},
                 FailureClass::kUnknown};
}

}  // namespace

std::string describe_fault(const PodRecord& record) {
  const auto& [container, exit] = *record.fault;
  std::string sentence = fmt::format("{} failed: {}", describe_pod(record), reason_of(exit));
  if (exit.code != 0) sentence += fmt::format(", exit code {}", exit.code);
  if (!container.empty() && record.pod.containers.size() > 1) sentence += " in container " + container;
  if (!trim(exit.message).empty()) sentence += ": " + shorten(trim(exit.message), 300);
  return sentence;
}

std::optional<Failure> first_failure(const Job& job, const Pods& pods) {
  // Within one second, a specific cause comes before the plain errors that it sets off in the other ranks.
  const auto order = [](const PodRecord* record) {
    const Exit& exit = record->fault->exit;
    const bool matched = record->match() != nullptr && !record->only_lost_its_peer();
    return std::tuple(exit.finished_at, reason_of(exit) == "Error", !matched, record->only_lost_its_peer());
  };
  const PodRecord* first = nullptr;
  for (const PodRecord* record : pods) {
    if (record->fault && (first == nullptr || order(record) < order(first))) first = record;
  }
  if (first == nullptr) return first_deletion(job, pods);

  // A rank that only lost its peer may well exit sooner than the peer, which is still printing its traceback.
  if (first->only_lost_its_peer()) {
    const Millis window_end = first->fault->exit.finished_at + 10 * kSecond;
    const PodRecord* cause = nullptr;
    for (const PodRecord* record : pods) {
      if (!record->fault || record->fault->exit.finished_at > window_end || !record->saved_output) continue;
      if (!record->only_lost_its_peer() && (cause == nullptr || order(record) < order(cause))) cause = record;
    }
    if (cause != nullptr) first = cause;
  }
  Failure failure{first, {reason_of(first->fault->exit), describe_fault(*first), first->fault->exit.finished_at}};
  classify(job, failure);
  return failure;
}

}  // namespace trainledger::reduce
