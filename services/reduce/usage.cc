#include "services/reduce/usage.h"

#include <set>

#include <limits>
#include "services/reduce/attempts.h"

namespace trainledger::reduce {
namespace {

constexpr Millis kNever = std::numeric_limits<Millis>::max();
// No pod holds more, and the sums of any job's stay far from overflowing.
constexpr int64_t kMostHeld = int64_t{1} << 45U;

// The labels by which clouds and NVIDIA's operator name a node's accelerator.
constexpr std::array kGpuLabels = {
    "nvidia.com/gpu.product",        "cloud.google.com/gke-accelerator", "karpenter.k8s.aws/instance-gpu-name",
    "k8s.amazonaws.com/accelerator", "amd.com/gpu.product-name",         "accelerator"};

// When the last of the trainer's ranks first started.
Millis all_started_at(const Job& job, const Attempt& attempt) {
  std::map<std::tuple<std::string, int64_t, int64_t>, Millis> first_starts;
  for (const PodRecord* record : attempt.pods) {
    const Pod& pod = record->pod;
    if (record->started_at == 0 || !is_trainer_pod(job, pod)) continue;
    Millis& first = first_starts[{pod.replicated_job, pod.job_index, pod.index}];
    first = earliest(first, record->started_at);
  }
  if (std::ssize(first_starts) < trainer_ranks(job)) return kNever;
  return std::ranges::max_element(first_starts, {}, [](const auto& item) { return item.second; })->second;
}

bool is_within(const std::vector<Interval>& intervals, Millis time) {
  return std::ranges::any_of(intervals,
                             [&](const Interval& one) { return one.from <= time && (one.to == 0 || time < one.to); });
}

// From when its work was in vain. Until a later attempt shows otherwise, a failed one keeps what it saved.
Millis lost_from(const Job& job, const Attempt& attempt) {
  const bool failed = attempt.outcome == AttemptOutcome::kFailed;
  const Stint* stint = job.work.stint_of(attempt.number);
  if (stint == nullptr) return failed ? 0 : kNever;
  if (!stint->kept_until) return failed ? stint->saved_at : kNever;
  return failed || *stint->kept_until < stint->last_at ? *stint->kept_until : kNever;
}

// The class from each of these times until the next.
std::map<Millis, UseClass> classes_of(const Job& job, const Attempt& attempt, bool with_gaps) {
  const Stint* stint = job.work.stint_of(attempt.number);
  const Millis started = std::max(all_started_at(job, attempt), stint != nullptr ? stint->began_at : 0);
  const Millis lost = lost_from(job, attempt);
  std::set<Millis> changes = {std::numeric_limits<Millis>::min(), started, lost};
  for (const auto* intervals : {&job.gaps, &job.stalls}) {
    for (const Interval& interval : *intervals) changes.insert({interval.from, interval.to});
  }
  changes.erase(kNever);
  std::map<Millis, UseClass> classes;
  for (const Millis time : changes) {
    const UseClass use = with_gaps && is_within(job.gaps, time)           ? UseClass::kUnobserved
                         : time >= started && is_within(job.stalls, time) ? UseClass::kStalled
                         : lost == 0 || time >= lost                      ? UseClass::kLost
                         : time < started                                 ? UseClass::kStartup
                                                                          : UseClass::kProductive;
    if (classes.empty() || classes.rbegin()->second != use) classes[time] = use;
  }
  return classes;
}

std::vector<UseSpan> spans_of(const Job& job, const Attempt& attempt) {
  const auto classes = classes_of(job, attempt, /*with_gaps=*/true);
  // Pods that came and went together share their spans.
  std::map<std::tuple<Millis, Millis, std::string>, UseSpan> merged;
  for (const PodRecord* record : attempt.pods) {
    const Pod& pod = record->pod;
    if (pod.node.empty()) continue;
    const std::string gpu_type = record->gpu_type.empty() ? gpu_type_of(job, pod) : record->gpu_type;
    const Millis end = record->live() ? kNever : record->ended_at;
    for (Millis from = pod.scheduled_at; from < end;) {
      const auto next = classes.upper_bound(from);
      const Millis to = std::min(end, next == classes.end() ? kNever : next->first);
      UseSpan& span = merged[{from, to, gpu_type}];
      span.time = {from, to == kNever ? 0 : to};
      span.use = std::prev(next)->second;
      span.gpu_type = gpu_type;
      span.gpus += std::clamp<int64_t>(pod.gpus, 0, kMostHeld);
      span.cpu_millis += std::clamp<int64_t>(pod.cpu_millis, 0, kMostHeld);
      span.memory_bytes += std::clamp<int64_t>(pod.memory_bytes, 0, kMostHeld);
      from = to;
    }
  }
  std::vector<UseSpan> spans;
  spans.reserve(merged.size());
  for (auto& [key, span] : merged) spans.push_back(std::move(span));
  return spans;
}

}  // namespace

std::string gpu_type_of(const Job& job, const Pod& pod) {
  if (pod.gpus == 0) return "";
  const StringMap& selector = job.job_set.replicated_job(pod.replicated_job).node_selector;
  for (const char* label : kGpuLabels) {
    if (const std::string& type = value_in(selector, label); !type.empty()) return type;
  }
  return pod.gpu_resource;
}

void add_time_spent(const Job& job, const Attempt& attempt, AttemptSummary& summary) {
  const auto classes = classes_of(job, attempt, /*with_gaps=*/false);
  const auto spent = [&](UseClass use, Millis from, Millis to) {
    Millis total = 0;
    for (auto next = classes.begin(); next != classes.end(); ++next) {
      const Millis begin = std::max(from, next->first),
                   end = std::next(next) == classes.end() ? to : std::min(to, std::next(next)->first);
      if (next->second == use && begin < end) total += end - begin;
    }
    return static_cast<double>(total);
  };
  for (const PodRecord* record : attempt.pods) {
    if (record->pod.node.empty()) continue;
    summary.gpu_hours_lost +=
        static_cast<double>(record->pod.gpus) *
        spent(UseClass::kLost, record->pod.scheduled_at, record->live() ? job.time : record->ended_at) / kHour;
  }
  if (summary.started_at == 0) return;
  const auto seconds = [&](UseClass use) {
    return spent(use, summary.started_at, summary.finished_at != 0 ? summary.finished_at : job.time) / kSecond;
  };
  summary.seconds = {seconds(UseClass::kProductive), seconds(UseClass::kStartup), seconds(UseClass::kLost),
                     seconds(UseClass::kStalled)};
}

AttemptUsage usage_of(const Job& job, const Attempt& attempt) { return {attempt.number, spans_of(job, attempt)}; }

std::vector<AttemptUsage> usage_of(const Job& job) {
  std::vector<AttemptUsage> usage;
  for (const Attempt& attempt : attempts_of(job)) usage.push_back(usage_of(job, attempt));
  return usage;
}

}  // namespace trainledger::reduce
