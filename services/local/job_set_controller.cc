#include "services/local/job_set_controller.h"

#include <fmt/core.h>

#include <algorithm>

#include "services/json/objects.h"
#include "services/local/batch_job.h"
#include "services/local/kubelet.h"
#include "services/render/failure_policy.h"

namespace trainledger::local {
namespace {

// How long ranks are left running after one has failed only because it lost a peer: the peer is about to say why.
constexpr Millis kPeerWait = 3 * kSecond;

const std::string& replicated_name(const BatchJob& job) { return text(field(*job.replicated, "name")); }

bool targets(const Json& policy, const BatchJob& job) { return render::is_target(policy, replicated_name(job)); }

class Controller {
 public:
  Controller(const reduce::Job& job, Millis now)
      : job_(job), job_set_(tree_of(job.job_set)), spec_(field(job_set_, "spec")), now_(now) {}

  JobSetStep run() {
    const Json& ending = condition(job_set_, text(field(job_set_, "status", "terminalState")));
    const bool over = !job_.has_job_set() || job_.deleted_at != 0 || !ending.is_null();
    const bool suspended = flag(field(spec_, "suspend"));
    for (const auto& [uid, record] : job_.pods) {
      const bool outdated = record.pod.job_set != job_.job_set.uid() || record.pod.restart < job_.job_set_restarts();
      if (!record.live() || (!over && !suspended && !outdated && record.pod.deleting_at == 0)) continue;
      stopping_ = true;
      if (record.pod.deleting_at == 0) step_.stop.push_back(&record);
    }
    if (over) {
      const int64_t ttl = job_.deleted_at != 0 ? 0 : integer(field(spec_, "ttlSecondsAfterFinished"), -1);
      if (job_.has_job_set() && ttl >= 0)
        step_.remove = is_past(time_of(field(ending, "lastTransitionTime")) + ttl * kSecond);
      return std::move(step_);
    }

    jobs_ = batch_jobs(job_, job_set_, now_);
    status_ = pick(field(job_set_, "status"), {"restarts", "restartsCountTowardsMax"});
    count_jobs(suspended);
    if (!apply_failure_policy() && !apply_success_policy() && !suspended && !stopping_) create_pods();
    if (status_ != field(job_set_, "status")) step_.status = std::move(status_);
    return std::move(step_);
  }

 private:
  // If not, the controller asks to be run again at that time.
  bool is_past(Millis time) {
    if (time > now_) step_.again_at = earliest(step_.again_at, time);
    return time <= now_;
  }

  void count_jobs(bool suspended) {
    for (const Json& replicated : replicated_jobs(job_set_)) {
      const auto count = [&](auto holds_for) {
        return std::ranges::count_if(
            jobs_, [&](const BatchJob& job) { return job.replicated == &replicated && std::invoke(holds_for, job); });
      };
      status_["replicatedJobsStatus"].push_back(
          {{"name", field(replicated, "name")},
           {"active", count(&BatchJob::active)},
           {"ready", count(&BatchJob::ready)},
           {"succeeded", count(&BatchJob::complete)},
           {"failed", count([](const BatchJob& job) { return job.failure.has_value(); })},
           {"suspended", count([&](const BatchJob& job) { return suspended && !job.complete; })}});
    }
  }

  void finish(const char* state, std::string_view reason, std::string_view message) {
    status_["terminalState"] = state;
    status_["conditions"] = Json::array({make_condition(state, true, reason, message, now_)});
  }

  bool waits_for_peer() {
    const reduce::Pods pods = reduce::current_pods(job_);
    const auto first = reduce::first_failure(job_, pods);
    return first && first->record->only_lost_its_peer() && std::ranges::any_of(pods, &reduce::PodRecord::live) &&
           !is_past(first->note.since + kPeerWait);
  }

  bool apply_failure_policy() {
    const BatchJob* failed = nullptr;
    for (const BatchJob& job : jobs_) {
      if (job.failure && (failed == nullptr || job.failure->since < failed->failure->since)) failed = &job;
      if (!job.failure && job.deadline != 0) is_past(job.deadline);
    }
    if (failed == nullptr || waits_for_peer()) return failed != nullptr;

    const Json& policy = field(spec_, "failurePolicy");
    const std::string cause = fmt::format("Job {} failed ({})", failed->name, failed->failure->reason);
    const std::string action = render::job_failure_action(policy, replicated_name(*failed), *failed->failure);
    const bool counts = !action.ends_with("IgnoreMaxRestarts");
    const int64_t counted = integer(field(status_, "restartsCountTowardsMax"));
    if (policy.is_null() || action == "FailJobSet") {
      finish("Failed", policy.is_null() ? "FailedJobs" : "FailJobSetFailurePolicyAction", cause);
    } else if (counts && counted >= integer(field(policy, "maxRestarts"))) {
      finish("Failed", "ReachedMaxRestarts", cause + ", and no restarts are left");
    } else {
      status_["restarts"] = job_.job_set_restarts() + 1;
      status_["restartsCountTowardsMax"] = counted + (counts ? 1 : 0);
    }
    return true;
  }

  bool apply_success_policy() {
    const Json& policy = field(spec_, "successPolicy");
    const auto wanted = std::ranges::count_if(jobs_, [&](const BatchJob& job) { return targets(policy, job); });
    const auto complete =
        std::ranges::count_if(jobs_, [&](const BatchJob& job) { return targets(policy, job) && job.complete; });
    if (complete < (field(policy, "operator") == "Any" ? std::min<ptrdiff_t>(wanted, 1) : wanted)) return false;
    finish("Completed", "AllJobsCompleted", "the job completed");
    return true;
  }

  bool may_start(const BatchJob& job) const {
    const bool in_order = field(spec_, "startupPolicy", "startupPolicyOrder") == "InOrder";
    return job.has_pods || std::ranges::all_of(jobs_, [&](const BatchJob& other) {
             const Json& dependency = entry(field(*job.replicated, "dependsOn"), replicated_name(other));
             const bool awaited = !dependency.is_null() || (in_order && other.replicated < job.replicated);
             return !awaited || other.complete || (other.ready && field(dependency, "status") != "Complete");
           });
  }

  // A JobSet that fails at once, again and again, must not spin.
  Millis restart_time() const {
    Millis ended = 0;
    for (const auto& [uid, record] : job_.pods) {
      if (record.pod.restart < job_.job_set_restarts()) ended = std::max(ended, record.ended_at);
    }
    return ended + back_off(job_.job_set_restarts() - 1);
  }

  void create_pods() {
    for (const BatchJob& job : jobs_) {
      if (job.missing.empty() || !may_start(job) || !is_past(std::max(job.create_at, restart_time()))) continue;
      for (const int64_t rank : job.missing) {
        Pod pod{.name = fmt::format("{}-{}-", job.name, rank),
                .job_set = job_.job_set.uid(),
                .replicated_job = replicated_name(job),
                .job_index = job.index,
                .index = rank,
                .restart = job_.job_set_restarts(),
                .phase = PodPhase::kPending,
                .created_at = now_};
        describe_pod_spec(pod_spec(*job.replicated), pod);
        step_.create.push_back(std::move(pod));
      }
    }
  }

  const reduce::Job& job_;
  const Json job_set_;
  const Json& spec_;
  Millis now_;
  JobSetStep step_;
  bool stopping_ = false;
  std::vector<BatchJob> jobs_;
  Json status_;
};

}  // namespace

JobSetStep step_job_set(const reduce::Job& job, Millis now) { return Controller(job, now).run(); }

}  // namespace trainledger::local
