#include <fmt/core.h>

#include <algorithm>

#include <re2/re2.h>
#include "services/codec/observations.h"
#include "services/kinds/legacy.h"
#include "services/reduce/attempts.h"
#include "services/reduce/decide.h"
#include "services/reduce/folds.h"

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
  const Millis unseen = job.suspended() ? 0 : time_of(field(condition(job.object, "Suspended"), "lastTransitionTime"));
  if (unseen != 0 &&
      (job.suspensions.empty() || (job.suspensions.back().confirmed_at != 0 && unseen > job.suspensions.back().to))) {
    job.suspensions.push_back({.from = unseen, .to = std::max(unseen, fold.event.time)});
    return fold.tell(0, "Resumed", "the job was resumed from a suspension that was not seen");
  }
  const Millis at =
      time_of(field(condition(job.object, "Suspended", job.suspended() ? "True" : "False"), "lastTransitionTime"));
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
  const Json& seen = update.object();
  Job& job = fold.job;
  const std::string by = fold.event.actor.empty() ? "" : " by " + fold.event.actor;
  const bool was_suspended = job.suspended();
  const Json before = replace_object(job.object, seen);
  if (before.is_null()) {
    job.created_at = created_at(seen) != 0 ? created_at(seen) : fold.event.time;
    job.submitter = fold.event.actor;
    fold.tell(job.created_at, "Created", "the job was created" + by);
  }

  if (!job.rule) job.rule = measure_rule_of(seen);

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

  if (field(before, "status") != field(seen, "status")) job.status_written_at = fold.event.time;
  // A job that we manage has our own summary there.
  const Json& report = field(seen, "status", "trainerStatus");
  if (!job.managed() && !report.empty() && report != field(before, "status", "trainerStatus"))
    fold_report(fold, report);

  if (deleted && job.deleted_at == 0) {
    job.deleted_at = fold.event.time;
    fold.tell(0, "Deleted", update.inferred ? "the job was deleted, at the latest by now" : "the job was deleted" + by);
  }
}

void fold_job_set(const Fold& fold, const ObjectUpdate& update, bool deleted) {
  const Json& seen = update.object();
  Job& job = fold.job;
  if (uid_of(seen) != uid_of(job.job_set)) {
    // An earlier one that is seen late still tells that the job has had its run.
    const bool ends_job = job.managed() && !job.outcome && has_ended(seen);
    if (!job.job_set.is_null() && !ends_job && (deleted || created_at(seen) < created_at(job.job_set))) return;
    job.earlier_restarts += job.job_set_restarts();
    job.job_set = nullptr;
    job.effect_results.erase(fmt::format("create {}/{}", names::kJobSet, name_of(seen)));
    fold.tell(created_at(seen), "JobSetCreated", "JobSet " + name_of(seen) + " was created");
  }
  const int64_t restarts = job.job_set_restarts();
  const Json suspended = field(job.job_set, "spec", "suspend");
  if (seen.contains("spec") && has_lost_placement(job.job_set, seen)) {
    job.placement_shrank = true;
    job.effect_results.erase(fmt::format("delete {}/{}", names::kChildJobs, name_of(seen)));
  }
  replace_object(job.job_set, seen);
  job.placement_shrank = job.placement_shrank && !deleted && is_suspended(job.job_set);
  // What the pods need is made sure of again before they next start.
  if (deleted || (!suspended.is_null() && suspended != field(job.job_set, "spec", "suspend")))
    job.effect_results.clear();
  job.job_set_gone = deleted;
  job.start_in_doubt = job.start_in_doubt && deleted;
  job.job_set_vanished = deleted && update.inferred;
  // Last seen suspended, it may since have been resumed by a write whose answer was lost, and have ended.
  if (job.job_set_vanished && job.managed() && job.resumes() > job.resumes_at_job_set) job.start_in_doubt = true;
  // An observation from before a resume says nothing about it.
  if (suspended.is_null() || !is_suspended(job.job_set) || suspended == false)
    job.resumes_at_job_set = job.resumes() - (is_suspended(job.job_set) && !job.suspended() ? 1 : 0);
  if (job.job_set_restarts() > restarts) {
    fold.warn(0, "Restarted", fmt::format("the JobSet restarts its pods (restart {})", job.job_set_restarts()));
  }
  if (deleted) fold.tell(0, "JobSetDeleted", "JobSet " + name_of(seen) + " was deleted");
}

Json entry_named(const Json& objects, const std::string& name) {
  const auto found =
      std::find_if(objects.begin(), objects.end(), [&](const Json& one) { return name_of(one) == name; });
  return found == objects.end() ? Json() : *found;
}

void fold_warning(const Fold& fold, const Warning& warning) {
  // Another job's Secret of that name may have been taken for ours, and have gone with its owner.
  static const RE2 kLostSecret(R"re(secret "([^"]+)" not found)re");
  if (std::string name; RE2::PartialMatch(warning.note.message, kLostSecret, &name) && fold.job.pin &&
                        kind_of(entry_named(fold.job.pin->objects, name)) == names::kSecret)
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

// The deletion of some kinds is logged without their state.
template <class State>
State state_in(const ObjectUpdate& update) {
  const State* state = std::get_if<State>(&update.state);
  return state != nullptr ? *state : State{};
}

// The stock operator's pods are the job's until a suspension, and again once it has made new ones.
void follow_replica_pods(Job& job) {
  if (!job.job_set.is_null() && !job.has_stand_in()) return;
  if (std::ranges::none_of(job.pods, [&](const auto& item) { return item.second.pod.job_set == job.uid; })) return;
  const bool has_new_pod = std::ranges::any_of(job.pods, [&](const auto& item) {
    const PodRecord& record = item.second;
    return record.live() && record.pod.deleting_at == 0 &&
           record.pod.created_at + kSecond > job.resumed_or_created_at();
  });
  job.job_set = legacy::stand_in_job_set(job.object);
  job.job_set_gone = job.deleted_at != 0 || job.suspended() || (job.job_set_gone && !has_new_pod);
}

}  // namespace

void fold_object(const Fold& fold, const ObjectUpdate& update, bool deleted) {
  const std::string& kind = update.kind;
  if (kind == names::kTrainJob) {
    fold_train_job(fold, update, deleted);
  } else if (is_legacy_kind(kind)) {
    fold_train_job(fold, update, deleted);
    follow_replica_pods(fold.job);
  } else if (kind == names::kReplicaPod) {
    if (fold.job.job_set.is_null()) fold.job.job_set = legacy::stand_in_job_set(fold.job.object);
    fold_pod(fold, state_in<Pod>(update), deleted);
    follow_replica_pods(fold.job);
  } else if (kind == names::kTrialJob) {
    fold_train_job(fold, update, deleted);
    fold.job.job_set = as_job_set(fold.job.object);
    fold.job.job_set_gone = deleted;
  } else if (kind == names::kJobSet) {
    fold_job_set(fold, update, deleted);
  } else if (kind == names::kPod || kind == names::kTrialPod) {
    fold_pod(fold, state_in<Pod>(update), deleted);
  } else if (kind == names::kEvent) {
    fold_warning(fold, state_in<Warning>(update));
  } else if (kind == names::kService) {
    fold.job.service = deleted ? Json() : update.object();
    if (deleted) fold.job.service_lost_at = fold.event.time;
  } else if (kind == names::kNode) {
    fold_node(fold, update.name, state_in<Note>(update), deleted);
  } else if (kind == names::kWorkload) {
    fold_workload(fold, state_in<Workload>(update), deleted);
  }
}

}  // namespace trainledger::reduce
