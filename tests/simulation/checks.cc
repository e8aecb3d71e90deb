#include "tests/simulation/checks.h"

#include <fmt/core.h>

#include "services/codec/events.h"
#include "services/codec/objects.h"
#include "services/engine/history.h"
#include "services/engine/series.h"
#include "services/json/reading.h"
#include "services/maintenance/rebuild.h"
#include "services/maintenance/verify.h"
#include "services/model/strings.h"
#include "services/projections/jobs.h"
#include "services/projections/marks.h"
#include "services/projections/snapshots.h"
#include "services/reduce/options.h"
#include "services/reduce/study_decide.h"
#include "services/reduce/study_status.h"
#include "tests/support/fixtures.h"

namespace trainledger::simulation {
namespace {

void require(bool holds, const Json& subject, std::string_view complaint) {
  if (!holds)
    throw Violation(fmt::format("{} {} ({}): {}", kind_of(subject), name_of(subject), uid_of(subject), complaint));
}

void check_job(const Json& job, const storage::Store& store, Cluster& cluster) {
  const auto rows = store.jobs({.uid = uid_of(job), .deleted = false});
  require(!rows.empty(), job, "the log does not have it");
  const Json view = Json::parse(rows[0].view);
  const std::string said = !condition(job, success_type(kind_of(job))).is_null() ? "Succeeded"
                           : !condition(job, "Failed").is_null()                 ? "Failed"
                           : is_suspended(job)                                   ? "Suspended"
                                                                                 : "unfinished";
  require(name_of(rows[0].phase) == said, job,
          fmt::format("it is {} in the cluster, and {} ({}) in the log", said, name_of(rows[0].phase),
                      text(view["reason"])));
  const auto& endings = cluster.endings_of(uid_of(job));
  const auto ended = [&](bool how) {
    return std::ranges::any_of(endings, [&](const auto& item) { return item.second == how; });
  };
  require(said != "Succeeded" || ended(true), job, "it is said to have succeeded, but no run of it did");
  const bool has_excuse = ended(false) || view["reason"] == "DeadlineExceeded" || view["reason"] == "JobSetLost" ||
                          view["reason"] == "BackoffLimitExceeded" ||
                          contains(text(field(view, "recovery", "lastDecision")), "the job ends");
  require(said != "Failed" || has_excuse, job, "it failed for no reason: " + text(view["message"]));
}

// Two attempts never run together unknowingly.
void check_fencing(const Json& job_set, const Json& job, const reduce::Job& logged, Cluster& cluster) {
  for (const auto& [key, pod] : cluster.objects()) {
    if (kind_of(pod) != names::kPod || field(pod, "status", "phase") != "Running") continue;
    const auto known = logged.pods.find(uid_of(pod));
    require(known == logged.pods.end() || !known->second.live(), job,
            "it gets a JobSet while its pod " + name_of(pod) + " is known to run");
  }
  const Json& env = field(field(pod_spec(replicated_jobs(job_set).front()), "containers").front(), "env");
  for (const std::string& node : cluster.unfenced_nodes_of(uid_of(job)))
    require(contains(text(field(entry(env, names::kUnfencedVariable), "value")), node), job,
            "it is not told that a pod may still run on " + node);
}

// Such a pod's output went with it, though a late watch may still tell of the pod.
bool pods_were_gone(const storage::Store& store, const Json& trial) {
  const auto events = test::events_of(store, text(trial["job"]));
  const auto listed = std::ranges::find(events, PodsListed::kType, &LogRecord::type);
  return listed != events.end() && std::any_of(listed, events.end(), [](const LogRecord& record) {
           return pod_in(codec::decode_event(record)) != nullptr;
         });
}

void check_study(const Json& object, const storage::Store& store, Cluster& cluster) {
  const auto ending = reduce::ending_in(codec::object_in<StudyObject>(dump(object)));
  const auto rows = store.studies({.uid = uid_of(object), .deleted = false});
  require(!rows.empty(), object, "the log does not have it");
  const Json view = Json::parse(rows[0].view);
  require(ending && !rows[0].live && view["reason"] == ending->note.reason, object,
          "it has not come to rest: " + text(view["message"]));

  std::set<Json> assignments;
  std::set<std::pair<bool, Json>> results;
  const auto trials = store.trials({uid_of(object)});
  for (const auto& row : trials) {
    const Json trial = Json::parse(row.view);
    require(assignments.insert(trial["parameters"]).second, object, "two trials have the same assignment");
    require(!trial["finishedAt"].is_null(), object, row.name + " has not finished");
    if (trial["objective"].is_number()) results.emplace(trial["phase"] != "Succeeded", trial["objective"]);
    require(trial["reason"] != "MetricsUnavailable" ||
                !engine::JobCurves(store, text(trial["job"]), "loss", storage::kEnd).next(0) ||
                pods_were_gone(store, trial),
            object, row.name + " lost its metrics");
    const Json* mirror = cluster.find(names::kTrial, row.name);
    require(mirror == nullptr || !field(*mirror, "status", "completionTime").is_null(), object,
            "Trial " + row.name + " is not finished");
  }
  require(field(view, "best", "objective") == (results.empty() ? Json() : results.begin()->second), object,
          "its best is not that of its trials");
  const int64_t budget = integer(view["maxTrials"]);
  const bool spent =
      ending->note.reason == "ExperimentMaxTrialsReached" || ending->note.reason == "OptimizationJobCompleted";
  require(spent ? std::ssize(trials) == budget : std::ssize(trials) <= budget, object,
          fmt::format("it has {} trials of {}", trials.size(), budget));
  require(kind_of(object) != names::kExperiment || field(object, "status", "trials") == trials.size(), object,
          "its status counts other trials than the log");
}

}  // namespace

void check_creation(const Json& object, const storage::Store& store, Cluster& cluster) {
  const std::string& owner = owner_of(object);
  if (kind_of(object) == names::kJobSet) {
    // A JobSet whose job is gone goes too, before it runs.
    const Json* job = cluster.find(kind_of(field(object, "metadata", "ownerReferences").front()), name_of(object));
    if (job == nullptr || uid_of(*job) != owner) return;
    const reduce::Job logged = cluster.has_nodes() ? engine::load_job(store, owner) : reduce::Job{};
    check_fencing(object, *job, logged, cluster);
    for (const auto& [job_set, succeeded] : cluster.endings_of(owner))
      require(
          logged.recovery.decision_on(job_set) != nullptr || (!store.route(job_set) && !cluster.has_expired(job_set)),
          *job, fmt::format("it is run again, although its JobSet {} has ended", job_set));
    for (const auto& row : store.jobs({.uid = owner}))
      require(row.phase != Phase::kSucceeded && (row.phase != Phase::kFailed || contains(row.view, "DeadlineExceeded")),
              *job, std::string("it is run again, although it has ") + name_of(row.phase));
  } else if (is_job_kind(kind_of(object))) {
    for (const auto& row : store.trials({owner, name_of(object)})) {
      const Json trial = Json::parse(row.view);
      require(trial["objective"].is_null(), object, "the trial is run again, although it has its result");
    }
  }
}

void check_convergence(const storage::Store& store, Cluster& cluster) {
  std::set<std::string> uids;
  for (const auto& [key, object] : cluster.objects()) {
    uids.insert(uid_of(object));
    if (is_job_kind(kind_of(object))) check_job(object, store, cluster);
    if (is_study_kind(kind_of(object))) check_study(object, store, cluster);
    require(kind_of(object) != names::kPod || field(object, "status", "phase") != "Running", object, "it still runs");
  }
  const storage::JobQuery present{.deleted = false, .limit = SIZE_MAX};
  for (const auto& rows : {store.jobs(present), store.studies(present)}) {
    for (const auto& row : rows) {
      if (!uids.contains(row.stream))
        throw Violation(fmt::format("the log has not noticed that {} is gone", row.stream));
    }
  }
}

void check_replay(const storage::Store& store, const engine::Engine& engine) {
  for (const auto& problem : maintenance::verify(store).problems) throw Violation(problem);
  for (const auto& [stream, job] : engine.jobs())
    require(job == engine::load_job(store, stream), tree_of(job.object), "in memory it differs from its replay");
  for (const auto& row : store.jobs({.limit = SIZE_MAX})) {
    const Json view = Json::parse(row.view);
    if (!store.stream_events(row.stream, integer(view["position"]), 1).empty())
      throw Violation(fmt::format("the row of {} stays behind its events", row.stream));
  }
  for (const auto& [stream, study] : engine.studies())
    require(projections::snapshot_of(study).state == projections::snapshot_of(engine::load_study(store, stream)).state,
            tree_of(study.object), "in memory it differs from its replay");
  int64_t counted = 0;
  for (const auto& [key, value] : store.tallies())
    counted += projections::read_tally_key(key).metric == "jobs" ? value : 0;
  if (counted != std::ssize(store.jobs({.deleted = false, .limit = SIZE_MAX})))
    throw Violation(fmt::format("the tallies count {} jobs", counted));
}

void check_counts(const storage::Commit& commit, const storage::Store& store) {
  for (const auto& [key, change] : commit.tallies) {
    if (change < 0 && projections::read_tally_key(key).is_counter()) throw Violation("a counter falls: " + key);
  }
  const auto counts_in = [](const storage::JobRow& row) {
    const JobSummary job = projections::job_without_pods_in(row);
    return std::pair(job.restarts, job.attempts.empty() ? 0 : job.attempts.back().number);
  };
  for (const auto& row : commit.jobs) {
    for (const auto& earlier : store.jobs({.uid = row.stream})) {
      const auto before = counts_in(earlier), after = counts_in(row);
      if (after.first < before.first || after.second < before.second)
        throw Violation(fmt::format("the restarts or attempts of {} fall", row.stream));
    }
  }
}

void check_rebuild(storage::Store& store) {
  const auto contents = [&] {
    std::map<std::string, std::string> all;
    for (const auto& [key, value] : store.tallies()) {
      if (value != 0) all[key] = std::to_string(value);
    }
    for (const auto& row : store.jobs({.limit = SIZE_MAX})) all[row.stream] = row.view;
    return all;
  };
  const auto before = contents();
  storage::Commit stale{.cursors = projections::table_marks({})};
  for (auto& [cursor, mark] : stale.cursors) mark = "0 ";
  store.append(stale);
  maintenance::rebuild_stale_tables(store, {});
  if (const auto after = contents(); after != before)
    throw Violation("a rebuild changes " + dump(Json::diff(before, after).front()["path"]));
}

void check_draws(const storage::Store& store) {
  for (const auto& row : store.studies({.limit = SIZE_MAX})) {
    reduce::Study study;
    storage::scan(store, row.stream, 0, [&](const Event& event) {
      if (const auto* drawn = body_as<TrialDrawn>(event.body);
          drawn != nullptr && drawn->origin == TrialOrigin::kSampler) {
        require(!study.outcome && study.deleted_at == 0 && drawn->number == study.total + 1 &&
                    study.total < study.spec.max_trials,
                tree_of(study.object), fmt::format("event {} draws a trial that is not wanted", event.position));
      }
      reduce::reduce(study, event);
      return true;
    });
  }
}

void check_recoveries(const storage::Store& store) {
  for (const auto& row : store.jobs({.limit = SIZE_MAX})) {
    reduce::Job job;
    storage::scan(store, row.stream, 0, [&](const Event& event) {
      const auto check = [&](bool holds, const char* complaint) {
        require(holds, tree_of(job.object), fmt::format("event {} {}", event.position, complaint));
      };
      if (const auto* decision = body_as<RecoveryDecided>(event.body); decision != nullptr && !decision->advice) {
        check(job.recovery.decision_on(decision->job_set) == nullptr && !job.outcome, "decides again");
        const bool is_not_its_fault = decision->reason == "Evicted" || decision->trouble == Trouble::kNodeLost;
        check(!is_not_its_fault || (!decision->counted && (decision->retries || decision->fruitless > 10)),
              "holds a fault of the cluster against the job");
      }
      if (const auto* outcome = body_as<JobFinished>(event.body);
          outcome != nullptr && outcome->from_job_set && !outcome->succeeded && reduce::recovers(job) &&
          reduce::is_ours(job) && !job.concluded() && job.stop_reason().empty())
        check(job.recovery.decision_on(job.job_set.uid()) != nullptr && !job.is_recovering(),
              "ends a job that recovers, with no decision to give up");
      if (const auto* outcome = body_as<JobFinished>(event.body))
        check(outcome->note.reason != reasons::kJobSetLost || !job.is_recovering(), "misses a JobSet that we deleted");
      reduce::reduce(job, event);
      return true;
    });
  }
}

void check_order(const storage::Store& store) {
  std::map<std::string, int64_t> newest;
  storage::scan_records(store, "", 0, [&](const LogRecord& event) {
    const Json body = Json::parse(event.body);
    const std::string& uid = text(field(body, "uid"));
    const int64_t version = integer(field(body, "resourceVersion"));
    if (version != 0 && version < std::exchange(newest[uid], version))
      throw Violation(fmt::format("event {} takes {} back to version {}", event.position, uid, version));
    return true;
  });
}

void check_acknowledged(const storage::Store& store, const std::map<int64_t, std::string>& reports) {
  for (const auto& [step, stream] : reports) {
    const auto events = test::events_of(store, stream);
    const auto copies = std::ranges::count(events, Json(step), [](const LogRecord& event) -> Json {
      return field(Json::parse(event.body), "trainerStatus", "estimatedRemainingSeconds");
    });
    const bool pruned = events.empty() && store.route(stream);
    if (copies != 1 && !pruned)
      throw Violation(fmt::format("an acknowledged report of {} is in the log {} times", stream, copies));
  }
}

}  // namespace trainledger::simulation
