#include "services/reduce/attempts.h"

#include <algorithm>

#include <re2/re2.h>
#include "services/model/strings.h"
#include "services/reduce/decide.h"

namespace trainledger::reduce {
namespace {

// A cluster dates pods in whole seconds, so within a second of the resume the order of observation decides.
bool was_made_after(const PodRecord& record, const Suspension& suspension, int64_t resume_number) {
  const Millis created = record.pod.created_at;
  if (suspension.to == 0 || created + kSecond <= suspension.to) return false;
  return created > suspension.from || record.resumes_seen >= resume_number;
}

AttemptKey key_of(const Job& job, const PodRecord& record) {
  AttemptKey key{record.pod.job_set, record.pod.restart, record.job_restarts_seen, 0};
  for (const Suspension& suspension : job.suspensions) {
    if (was_made_after(record, suspension, key.resumes + 1)) ++key.resumes;
  }
  return key;
}

auto rank_of(const Pod& pod) { return std::tie(pod.replicated_job, pod.job_index, pod.index); }

bool is_of_current_job_set(const Job& job, const std::string& job_set) {
  return job_set.empty() || job.job_set.is_null() || job_set == job.job_set.uid();
}

AttemptCause cause_of(const Job& job, const AttemptKey& key, const AttemptKey* previous) {
  if (previous == nullptr) return key.restart > 0 ? AttemptCause::kRestarted : AttemptCause::kCreated;
  if (const RecoveryDecision* decision = job.recovery.decision_on(previous->job_set);
      decision != nullptr && previous->job_set != key.job_set && decision->trouble != Trouble::kUnplaced)
    return fails_attempt(decision->trouble) ? AttemptCause::kRestarted : AttemptCause::kResumed;
  // The stock v1 operator's pods make way for a JobSet only at a resume.
  if (previous->job_set != key.job_set && previous->job_set != job.uid) return AttemptCause::kRecreated;
  return key.restart > previous->restart || key.job_restarts > previous->job_restarts ? AttemptCause::kRestarted
                                                                                      : AttemptCause::kResumed;
}

AttemptOutcome outcome_of(const Job& job, const Attempt& attempt, const AttemptKey& key, const AttemptKey* next) {
  const auto suspension = static_cast<size_t>(key.resumes);
  const bool suspended = suspension < job.suspensions.size();
  const AttemptOutcome suspension_outcome =
      suspended && job.suspensions[suspension].preempted ? AttemptOutcome::kPreempted : AttemptOutcome::kSuspended;
  const RecoveryDecision* decision = job.recovery.decision_on(key.job_set);
  if (decision != nullptr && decision->attempt == attempt.number && fails_attempt(decision->trouble))
    return AttemptOutcome::kFailed;
  if (next != nullptr) {
    const AttemptCause cause = cause_of(job, *next, &key);
    return cause == AttemptCause::kRestarted ? AttemptOutcome::kFailed
           : cause == AttemptCause::kResumed ? suspension_outcome
                                             : AttemptOutcome::kStopped;
  }
  if (job.outcome && job.outcome->succeeded) return AttemptOutcome::kSucceeded;
  if (!is_of_current_job_set(job, key.job_set)) return AttemptOutcome::kStopped;
  if (job.job_set_restarts() > key.restart || (job.outcome && job.outcome->from_job_set))
    return AttemptOutcome::kFailed;
  const bool pods_stopped =
      std::ranges::any_of(attempt.pods, [](const PodRecord* record) { return record->stop_asked_at != 0; });
  if (suspended && (job.suspended() || pods_stopped)) return suspension_outcome;
  if (job.outcome)
    return job.outcome->note.reason == reasons::kDeleted ? AttemptOutcome::kStopped : AttemptOutcome::kFailed;
  return job.job_set_gone ? AttemptOutcome::kStopped : AttemptOutcome::kActive;
}

// No pod tells of a hang or a lost node, so there the decision does.
std::optional<Failure> failure_of(const Job& job, const Attempt& attempt) {
  const RecoveryDecision* decision = job.recovery.decision_on(attempt.pods.front()->pod.job_set);
  const auto blamed = decision != nullptr && decision->trouble != Trouble::kFailure && fails_attempt(decision->trouble)
                          ? job.pods.find(decision->pod)
                          : job.pods.end();
  if (blamed == job.pods.end() || blamed->second.attempt != attempt.number) return first_failure(job, attempt.pods);
  return Failure{&blamed->second,
                 {decision->reason, decision->evidence, decision->at},
                 decision->failure_class,
                 decision->trouble == Trouble::kHang ? "it made no progress" : "its node was not ready"};
}

}  // namespace

void assign_attempts(Job& job) {
  std::map<std::string, Millis> job_set_ages;
  job.attempts.clear();
  for (const auto& [uid, record] : job.pods) {
    job_set_ages[record.pod.job_set] = earliest(job_set_ages[record.pod.job_set], record.pod.created_at);
    const AttemptKey key = key_of(job, record);
    if (std::ranges::find(job.attempts, key) == job.attempts.end()) job.attempts.push_back(key);
  }
  std::ranges::sort(job.attempts, {}, [&](const AttemptKey& key) { return std::pair(job_set_ages[key.job_set], key); });
  for (auto& [uid, record] : job.pods) place_in_attempt(job, record);
}

void place_in_attempt(Job& job, PodRecord& record) {
  const auto found = std::ranges::find(job.attempts, key_of(job, record));
  if (found == job.attempts.end()) return assign_attempts(job);
  record.attempt = job.archived_count + (found - job.attempts.begin()) + 1;
}

bool is_archived(const Job& job, const Pod& pod) {
  if (job.archived_count == 0 || job.pods.contains(pod.uid)) return false;
  if (pod.created_at < job.archived_until) return true;
  const AttemptKey key =
      key_of(job, {.pod = pod, .resumes_seen = job.resumes(), .job_restarts_seen = job_restarts_of(job)});
  if (std::ranges::count(job.attempts, key) > 0) return false;
  if (pod.job_set == job.last_archived.job_set && key <= job.last_archived) return true;
  return pod.created_at == job.archived_until ||
         (!is_of_current_job_set(job, pod.job_set) &&
          std::ranges::count(job.attempts, pod.job_set, &AttemptKey::job_set) == 0);
}

int64_t job_restarts_of(const Job& job) {
  int64_t total = 0;
  for (const auto& [name, count] : job.job_restarts) total += count;
  return total;
}

Pods sorted_pods(const Job& job) {
  Pods pods;
  pods.reserve(job.pods.size());
  for (const auto& [uid, record] : job.pods) pods.push_back(&record);
  std::ranges::sort(pods, {}, [](const PodRecord* record) {
    const Pod& pod = record->pod;
    return std::tuple_cat(std::tie(record->attempt), rank_of(pod), std::tie(pod.created_at, pod.uid));
  });
  return pods;
}

Pods current_pods(const Job& job) {
  int64_t restart = job.job_set_restarts();
  if (!job.attempts.empty() && is_of_current_job_set(job, job.attempts.back().job_set))
    restart = std::max(restart, job.attempts.back().restart);
  Pods pods;
  if (job.job_set_gone) return pods;
  for (const auto& [uid, record] : job.pods) {
    const bool stopped = record.stop_asked_at != 0 && !record.fault;
    if (record.pod.restart == restart && is_of_current_job_set(job, record.pod.job_set) && !stopped)
      pods.push_back(&record);
  }
  std::ranges::stable_sort(pods, {}, [](const PodRecord* record) {
    return std::tuple_cat(rank_of(record->pod), std::tuple(!record->live(), -record->pod.created_at));
  });
  const auto replaced = std::ranges::unique(pods, {}, [](const PodRecord* record) { return rank_of(record->pod); });
  pods.erase(replaced.begin(), replaced.end());
  return pods;
}

bool is_trainer_pod(const Job& job, const Pod& pod) {
  const std::string& trainer = job.job_set.trainer().name;
  return trainer.empty() || trainer == pod.replicated_job;
}

// The pods of a batch Job need not be numbered.
int64_t trainer_ranks(const Job& job) {
  if (job.is_legacy()) {
    const int64_t total = job.object.spec->total_replicas();
    const int64_t least = job.object.spec->elastic.value_or(ElasticPolicy{}).min_replicas.value_or(total);
    return std::clamp<int64_t>(least, 1, std::max<int64_t>(total, 1));
  }
  return job.is_batch_job() ? 1 : std::max<int64_t>(job.job_set.trainer().pod_count(), 1);
}

int64_t processes_in(const Job& job, const Pod& pod) {
  static const RE2 kFlag(R"(--nproc[-_]per[-_]node[= ]+(\w+))");
  static const RE2 kLauncher(R"(torchrun|torch\.distributed\.(run|launch)|tune run)");
  constexpr int64_t kMostProcesses = 4096;
  const JobSet job_set = job.job_set.is_null() ? desired_job_set(job) : job.job_set;
  for (const ContainerSpec& container : job_set.replicated_job(pod.replicated_job).containers) {
    const std::string command = join(container.command, " ") + " " + join(container.args, " ");
    const auto variable = std::ranges::find(container.env, "PET_NPROC_PER_NODE", &NamedValue::name);
    std::string given = or_else(variable != container.env.end() ? variable->value : "",
                                job.is_legacy() ? job.object.spec->nproc_per_node : "");
    if (!(contains(command, "--nproc") && RE2::PartialMatch(command, kFlag, &given)) && given.empty()) continue;
    // A v1 job has the variable whether or not it uses torchrun, and without a command its image decides.
    if (job.is_legacy() && !parse_integer(given) && !RE2::PartialMatch(command, kLauncher)) continue;
    return std::clamp<int64_t>(parse_integer(given).value_or(pod.gpus), 1, kMostProcesses);
  }
  return 1;
}

bool is_primary(const Job& job, const Pod& pod, const std::string& container) {
  if (!job.rule || job.rule->ignores_output) return false;
  const MeasureRule& rule = *job.rule;
  const bool has_sidecar =
      rule.adopted && std::ranges::count(pod.containers, names::kKatibSidecar, &Container::name) > 0;
  const std::string_view wanted = has_sidecar ? names::kKatibSidecar : std::string_view(rule.container);
  return (rule.replicated_job.empty() ? is_trainer_pod(job, pod) : rule.replicated_job == pod.replicated_job) &&
         rule.rank.value_or(pod.index) == pod.index && (wanted.empty() || wanted == container);
}

std::string primary_container(const Job& job, const PodRecord& record) {
  for (const Container& container : record.pod.containers) {
    if (record.started_at != 0 && !record.pod.node.empty() &&
        (!container.init || container.name == names::kCollectorContainer) &&
        is_primary(job, record.pod, container.name))
      return container.name;
  }
  return "";
}

bool lacks_pod_updates(const Job& job) {
  if (!job.rule || !job.outcome || job.pods_listed) return false;
  if (job.outcome->succeeded && job.rule->ignores_output) return false;
  if (job.has_live_pod()) return true;
  // Those that are known may all have been replaced by one that is not yet.
  return job.outcome->from_job_set && std::ranges::none_of(job.pods, [&](const auto& item) {
           const PodRecord& record = item.second;
           return job.outcome->succeeded
                      ? record.pod.phase == PodPhase::kSucceeded && !primary_container(job, record).empty()
                      : record.fault.has_value();
         });
}

bool has_started(const Job& job, const Pods& pods) {
  const std::string& name = job.job_set.trainer().name;
  const auto started = std::ranges::count_if(pods, [&](const PodRecord* record) {
    return record->started_at != 0 && (name.empty() || record->pod.replicated_job == name);
  });
  return started >= trainer_ranks(job);
}

std::vector<Attempt> attempts_of(const Job& job) {
  std::vector<Attempt> attempts(job.attempts.size());
  for (const PodRecord* record : sorted_pods(job))
    attempts.at(record->attempt - job.archived_count - 1).pods.push_back(record);
  for (size_t i = 0; i < attempts.size(); ++i) {
    Attempt& attempt = attempts[i];
    attempt.number = job.archived_count + static_cast<int64_t>(i) + 1;
    attempt.cause = cause_of(job, job.attempts[i], i > 0 ? &job.attempts[i - 1] : nullptr);
    if (i == 0 && !job.archived_attempts.empty()) {
      attempt.cause = job.archived_attempts.back().outcome == AttemptOutcome::kFailed ? AttemptCause::kRestarted
                                                                                      : AttemptCause::kResumed;
    }
    attempt.outcome =
        outcome_of(job, attempt, job.attempts[i], i + 1 < attempts.size() ? &job.attempts[i + 1] : nullptr);
    if (attempt.outcome == AttemptOutcome::kFailed) attempt.failure = failure_of(job, attempt);
  }
  return attempts;
}

}  // namespace trainledger::reduce
