#include <fmt/core.h>

#include <algorithm>

#include <re2/re2.h>
#include <utility>
#include "services/codec/objects.h"
#include "services/reduce/attempts.h"
#include "services/reduce/decide.h"
#include "services/reduce/folds.h"
#include "services/render/job_objects.h"

namespace trainledger::reduce {
namespace {

constexpr size_t kMaxWarnings = 64;

// The controller's condition dates a change that we saw late, and reveals a suspension that we missed.
void date_suspensions(const Fold& fold) {
  Job& job = fold.job;
  const auto move_back = [](Millis& ours, Millis theirs) {
    if (theirs + kSecond <= ours) ours = theirs;  // Theirs is in whole seconds.
  };
  // Resumed while no controller ran, which would have changed the condition.
  const Millis unseen = job.suspended() ? 0 : job.object.condition_since("Suspended");
  if (unseen != 0 &&
      (job.suspensions.empty() || (job.suspensions.back().confirmed_at != 0 && unseen > job.suspensions.back().to))) {
    job.suspensions.push_back({.from = unseen, .to = std::max(unseen, fold.event.time)});
    return fold.tell(0, "Resumed", "the job was resumed from a suspension that was not seen");
  }
  const Millis at = job.object.condition_since("Suspended", job.suspended() ? "True" : "False");
  if (at == 0) return;
  if (job.suspended()) {
    const size_t count = job.suspensions.size();
    if (count == 1 || at >= job.suspensions[count - 2].to) move_back(job.suspensions.back().from, at);
    return;
  }
  if (job.suspensions.empty() ||
      (job.suspensions.back().confirmed_at != 0 && at > job.suspensions.back().confirmed_at)) {
    job.suspensions.push_back({.from = at, .to = at, .confirmed_at = at});
    fold.tell(at, "Resumed", "the job was resumed from a suspension that was not seen");
  } else if (Suspension& last = job.suspensions.back(); at + kSecond > last.from) {
    move_back(last.to, at);
    last.confirmed_at = at;
  }
}

void fold_train_job(const Fold& fold, const ObjectUpdate& update, bool deleted) {
  const auto& seen = state_as<JobObject>(update.state);
  Job& job = fold.job;
  const std::string by = fold.event.actor.empty() ? "" : " by " + fold.event.actor;
  const bool was_suspended = job.suspended();
  const JobObject before = replace_object(job.object, seen);
  if (before.is_null()) {
    job.created_at = seen.created_at() != 0 ? seen.created_at() : fold.event.time;
    job.submitter = fold.event.actor;
    fold.tell(job.created_at, "Created", "the job was created" + by);
  }

  if (const int64_t size = job.object.spec->size();
      !before.is_null() && size != before.spec->size() && size > 0 && !job.outcome) {
    // The stock operator resizes its own pods.
    if (job.managed() || !job.is_legacy() || !(job.job_set.is_null() || job.has_stand_in())) ++job.resizes;
    fold.tell(0, "Resized",
              fmt::format("the job was resized to {} {}{}{}", size, job.is_legacy() ? "pod" : "node",
                          size == 1 ? "" : "s", by));
  }
  if (!job.rule) job.rule = codec::measure_rule_of(seen);

  const std::vector<Suspension> suspensions = job.suspensions;
  if (job.suspended() && !was_suspended) {
    job.suspensions.push_back({.from = before.is_null() ? job.created_at : fold.event.time,
                               .preempted = job.workload && job.workload->evicted.reason == reasons::kPreempted});
    fold.tell(0, "Suspended",
              (job.stop_reason() == reasons::kPruned ? "the trial was pruned" : "the job was suspended") + by);
  } else if (!job.suspended() && was_suspended) {
    job.suspensions.back().to = fold.event.time;
    fold.tell(0, "Resumed", "the job was resumed" + by);
  }
  date_suspensions(fold);
  if (job.suspensions != suspensions) assign_attempts(job);

  if (before.status != seen.status) job.status_written_at = fold.event.time;
  // A job that we manage has our own summary there.
  const JsonText& report = seen.status->trainer_status;
  if (!job.managed() && !report.is_null() && report.text() != "{}" && report != before.status->trainer_status)
    fold_report(fold, {report});

  if (deleted && job.deleted_at == 0) {
    job.deleted_at = fold.event.time;
    fold.tell(0, "Deleted", update.inferred ? "the job was deleted, at the latest by now" : "the job was deleted" + by);
  }
}

void fold_job_set(const Fold& fold, const ObjectUpdate& update, bool deleted) {
  const auto& seen = state_as<JobSet>(update.state);
  Job& job = fold.job;
  if (seen.uid() != job.job_set.uid()) {
    if (job.recovery.decision_on(seen.uid()) != nullptr) return;
    // An earlier one that is seen late still tells that the job has had its run.
    const bool ends_job = job.managed() && !job.outcome && seen.has_ended();
    if (!job.job_set.is_null() && !ends_job && (deleted || seen.created_at() < job.job_set.created_at())) return;
    job.earlier_restarts += job.job_set_restarts();
    job.job_set = {};
    job.recovery.plan_is_used = job.recovery.plan.has_value();
    job.effect_results.erase(fmt::format("create {}/{}", names::kJobSet, seen.name()));
    fold.tell(seen.created_at(), "JobSetCreated", "JobSet " + seen.name() + " was created");
  }
  const int64_t restarts = job.job_set_restarts();
  const std::optional<bool> suspended = job.job_set.spec->suspend;
  if (!seen.spec.is_null() && render::has_lost_placement(job.job_set, seen)) {
    job.placement_shrank = true;
    job.effect_results.erase(fmt::format("delete {}/{}", names::kChildJobs, seen.name()));
  }
  replace_object(job.job_set, seen);
  job.placement_shrank = job.placement_shrank && !deleted && job.job_set.suspended();
  // What the pods need is made sure of again before they next start.
  if (deleted || (suspended && suspended != job.job_set.spec->suspend)) job.effect_results.clear();
  job.job_set_gone = deleted;
  job.start_in_doubt = job.start_in_doubt && deleted;
  job.job_set_vanished = deleted && update.inferred;
  // Last seen suspended, it may since have been resumed by a write whose answer was lost, and have ended.
  if (job.job_set_vanished && job.managed() && !job.is_recovering() && job.resumes() > job.resumes_at_job_set)
    job.start_in_doubt = true;
  // An observation from before a resume says nothing about it.
  if (suspended != true || !job.job_set.suspended())
    job.resumes_at_job_set = job.resumes() - (job.job_set.suspended() && !job.suspended() ? 1 : 0);
  if (job.job_set_restarts() > restarts) {
    fold.warn(0, "Restarted", fmt::format("the JobSet restarts its pods (restart {})", job.job_set_restarts()));
  }
  if (deleted) fold.tell(0, "JobSetDeleted", "JobSet " + seen.name() + " was deleted");
}

bool has_pinned_secret(const Job& job, const std::string& name) {
  return job.pin && std::ranges::any_of(job.pin->objects, [&](const Manifest& object) {
           return object->kind == names::kSecret && object->metadata.name == name;
         });
}

void fold_warning(const Fold& fold, const Warning& warning) {
  // Another job's Secret of that name may have been taken for ours, and have gone with its owner.
  static const RE2 kLostSecret(R"re(secret "([^"]+)" not found)re");
  if (std::string name;
      RE2::PartialMatch(warning.note.message, kLostSecret, &name) && has_pinned_secret(fold.job, name))
    fold.job.effect_results[fmt::format("create {}/{}", names::kSecret, name)] = {.lost = true};

  auto& warnings = fold.job.warnings;
  const auto [known, added] = warnings.try_emplace(warning_key(warning), warning);
  if (added) {
    fold.warn(warning.note.since, warning.note.reason, warning.note.message,
              warning.about_kind == names::kPod ? warning.about_name : "");
  } else {
    const Millis since = earliest(known->second.note.since, warning.note.since);
    if (warning.last_at >= known->second.last_at) known->second = warning;
    known->second.note.since = since;
  }
  if (warnings.size() > kMaxWarnings) {
    // Those about single pods go first: a large job has many alike.
    warnings.erase(std::ranges::min_element(warnings, {}, [](const auto& item) {
      return std::pair(item.second.about_kind != names::kPod, item.second.last_at);
    }));
  }
}

void fold_node(const Fold& fold, const std::string& node, const Note& seen, bool healthy) {
  NodeProblem& problem = fold.job.node_problems[node];
  if (healthy) {
    problem.until = fold.event.time;
    if (const auto suspect = fold.job.recovery.suspects.find(node); suspect != fold.job.recovery.suspects.end())
      suspect->second.unfenced = false;
    fold.tell(0, "NodeRecovered", fmt::format("node {} no longer reports {}", node, problem.note.reason));
  } else {
    problem = {.note = seen};
    fold.warn(problem.note.since, problem.note.reason, fmt::format("node {}: {}", node, problem.note.message));
  }
}

void fold_workload(const Fold& fold, const Workload& seen, bool deleted) {
  Job& job = fold.job;
  const auto before = std::exchange(job.workload, deleted ? std::nullopt : std::optional(seen));
  if (deleted) return;
  const Note& evicted = seen.evicted;
  if (!evicted.reason.empty() && (!before || before->evicted != evicted)) {
    fold.warn(evicted.since, evicted.reason, fmt::format("queue {} evicted the job: {}", seen.queue, evicted.message));
    if (job.suspended() && evicted.reason == reasons::kPreempted) job.suspensions.back().preempted = true;
  }
  if (!before || before->admitted != seen.admitted)
    fold.tell(0, seen.admitted ? "Admitted" : "Queued",
              (seen.admitted ? "admitted by queue " : "waiting in queue ") + seen.queue);
}

// The stock operator's pods are the job's until a suspension or our resizing, and again once it has made new ones.
void follow_replica_pods(Job& job) {
  if (!job.has_stand_in()) return;
  if (std::ranges::none_of(job.pods, [&](const auto& item) { return item.second.pod.job_set == job.uid; })) return;
  const bool has_new_pod = std::ranges::any_of(job.pods, [&](const auto& item) {
    const PodRecord& record = item.second;
    return record.live() && record.pod.deleting_at == 0 &&
           record.pod.created_at + kSecond > job.resumed_or_created_at();
  });
  job.job_set_gone = job.deleted_at != 0 || job.suspended() || (job.managed() && job.resizes > 0) ||
                     (job.job_set_gone && !has_new_pod);
}

}  // namespace

void fold_object(const Fold& fold, const ObjectUpdate& update, bool deleted) {
  const std::string& kind = update.kind;
  if (kind == names::kTrainJob) {
    fold_train_job(fold, update, deleted);
  } else if (is_legacy_kind(kind)) {
    fold_train_job(fold, update, deleted);
    if (fold.job.has_stand_in()) fold.job.job_set = render::stand_in_for(fold.job.object);
    follow_replica_pods(fold.job);
  } else if (kind == names::kReplicaPod) {
    if (fold.job.job_set.is_null()) fold.job.job_set = render::stand_in_for(fold.job.object);
    fold_pod(fold, state_as<Pod>(update.state), deleted);
    follow_replica_pods(fold.job);
  } else if (kind == names::kTrialJob) {
    fold_train_job(fold, update, deleted);
    fold.job.job_set = render::stand_in_for(fold.job.object);
    fold.job.job_set_gone = deleted;
  } else if (kind == names::kJobSet) {
    fold_job_set(fold, update, deleted);
  } else if (kind == names::kPod || kind == names::kTrialPod) {
    fold_pod(fold, state_as<Pod>(update.state), deleted);
  } else if (kind == names::kEvent) {
    fold_warning(fold, state_as<Warning>(update.state));
  } else if (kind == names::kService) {
    fold.job.service = deleted ? std::nullopt : std::optional(state_as<ServiceSpec>(update.state));
    if (deleted) fold.job.service_lost_at = fold.event.time;
  } else if (kind == names::kNode) {
    fold_node(fold, update.name, state_as<Note>(update.state), deleted);
  } else if (kind == names::kWorkload) {
    fold_workload(fold, state_as<Workload>(update.state), deleted);
  }
}

}  // namespace trainledger::reduce
