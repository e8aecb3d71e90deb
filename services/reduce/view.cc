#include "services/reduce/view.h"

#include <algorithm>
#include <cmath>
#include <set>

#include "services/model/mask.h"

#include "services/reduce/decide.h"
#include "services/reduce/diagnosis.h"
#include "services/reduce/legacy.h"
#include "services/render/comparable.h"

namespace trainledger::reduce {
namespace {

Json study_reference(const Job& job) {
  const std::string& uid = label_of(job.object, names::kStudyLabel);
  return uid.empty() ? Json() : Json{{"name", job.study_name()}, {"uid", uid}};
}

double rounded_hours(double hours) { return std::round(hours * 1e9) / 1e9; }

Json pod_view(const PodRecord& record) {
  const Pod& pod = record.pod;
  const bool stopped = record.stop_asked_at != 0 && !record.fault && !record.live();
  Json view = {{"name", pod.name},
               {"uid", pod.uid},
               {"replicatedJob", pod.replicated_job},
               {"jobIndex", pod.job_index},
               {"rank", record.first_rank()},
               {"processes", record.processes},
               {"attempt", record.attempt},
               {"node", text_or_null(pod.node)},
               {"phase", stopped                       ? "Stopped"
                         : record.gone && !pod.ended() ? "Failed"
                                                       : pod.phase},
               {"reason", text_or_null(pod.unscheduled.reason)},
               {"exitCode", nullptr},
               {"restarts", 0},
               {"containers", Json::array()},
               {"createdAt", time_json(pod.created_at)},
               {"startedAt", time_json(record.started_at)},
               {"finishedAt", time_json(record.ended_at)}};
  for (const Container& container : pod.containers) {
    view["containers"].push_back(container.name);
    view["restarts"] = integer(view["restarts"]) + container.restarts;
    if (is_held_up(container)) view["reason"] = container.waiting.reason;
    if (container.exit && !container.init && integer(view["exitCode"]) == 0) view["exitCode"] = container.exit->code;
  }
  if (record.fault && view["phase"] == "Failed") {
    view["reason"] = record.fault->exit.reason;
    if (record.fault->exit.code != 0) view["exitCode"] = record.fault->exit.code;
  }
  return view;
}

Json failure_view(const Failure& failure) {
  const PodRecord& record = *failure.record;
  const bool has_code = record.fault && record.fault->exit.code != 0;
  return {{"reason", failure.note.reason},
          {"message", mask_text(failure.note.message)},
          {"at", time_json(failure.note.since)},
          {"class", failure.failure_class},
          {"evidence", failure.evidence},
          {"pod", record.pod.name},
          {"rank", record.blamed_rank()},
          {"node", text_or_null(record.pod.node)},
          {"container", text_or_null(record.fault ? record.fault->container : "")},
          {"exitCode", has_code ? Json(record.fault->exit.code) : Json()},
          {"lastOutput", text_or_null(mask_text(text(field(record.saved_output, "text"))))}};
}

Json progress_view(const Job& job) {
  const Sample& latest = job.progress.latest;
  // A reporter's last call is often dropped, so a job that succeeded may have stopped short of 100.
  const bool complete = job.outcome && job.outcome->succeeded && latest.percentage;
  return {{"percentage", complete ? Json(100) : Json(latest.percentage)},
          {"estimatedRemainingSeconds", job.outcome || job.suspended() ? Json() : Json(latest.remaining_seconds)},
          {"diverged", text_or_null(job.progress.diverged(job.objective()))},
          {"step", latest.step},
          {"metrics", latest.metrics},
          {"samples", job.progress.samples},
          {"updatedAt", time_json(latest.time)}};
}

Json warnings_view(const Job& job) {
  Json warnings = Json::array();
  for (const auto& [key, warning] : job.warnings) {
    if (warning.note.reason == "NotHonoured") warnings.push_back(mask_text(warning.note.message));
  }
  if (const std::string divergence = describe_divergence(job); !divergence.empty())
    warnings.push_back("the job has diverged: " + divergence);
  return warnings;
}

// What JobSet's webhook fills in is no difference between two controllers either.
Json comparable_job_set(const Json& job_set) {
  return masked(render::comparable({{"metadata", pick(field(job_set, "metadata"), {"labels", "annotations"})},
                                    {"spec", with_job_set_defaults(job_set)["spec"]}}));
}

}  // namespace

Json attempt_view(const Job& job, const Attempt& attempt) {
  Millis created = 0, started = 0, ended = 0;
  double gpu_hours = 0;
  bool live = attempt.outcome == "Active";
  std::set<std::string> nodes;
  for (const PodRecord* record : attempt.pods) {
    const Pod& pod = record->pod;
    created = earliest(created, pod.created_at);
    started = earliest(started, record->started_at);
    ended = std::max(ended, record->ended_at);
    live = live || (record->live() && !job.outcome);
    if (pod.node.empty()) continue;
    nodes.insert(pod.node);
    const Millis held = std::max<Millis>((record->live() ? job.time : record->ended_at) - pod.scheduled_at, 0);
    gpu_hours += static_cast<double>(pod.gpus) * static_cast<double>(held) / kHour;
  }
  if (ended == 0 && job.outcome) ended = job.outcome->note.since;
  return {{"number", attempt.number},
          {"cause", attempt.cause},
          {"outcome", attempt.outcome},
          {"createdAt", time_json(created)},
          {"startedAt", time_json(started)},
          {"finishedAt", time_json(live ? 0 : ended)},
          {"nodes", nodes},
          {"gpuHours", rounded_hours(gpu_hours)},
          {"failure", attempt.failure ? failure_view(*attempt.failure) : Json()}};
}

Millis run_time_of(const Json& attempt_view) {
  const Millis started = time_of(field(attempt_view, "startedAt"));
  return started == 0 ? 0 : std::max<Millis>(time_of(field(attempt_view, "finishedAt")) - started, 0);
}

Json job_view(const Job& job) {
  const Diagnosis diagnosis = diagnose(job);
  Json attempts = job.archived_attempts.is_null() ? Json::array() : job.archived_attempts;
  Json pods = Json::array();
  for (const Attempt& attempt : attempts_of(job)) {
    attempts.push_back(attempt_view(job, attempt));
    for (const PodRecord* record : attempt.pods) pods.push_back(pod_view(*record));
  }
  int64_t gpus_held = 0;
  for (const auto& [uid, record] : job.pods)
    gpus_held += record.live() && !record.pod.node.empty() ? record.pod.gpus : 0;
  Millis started = job.dropped_started_at, run_time = job.dropped_run_time;
  double gpu_hours = job.dropped_gpu_hours, lost_hours = job.dropped_lost_hours;
  for (const Json& attempt : attempts) {
    started = earliest(started, time_of(field(attempt, "startedAt")));
    run_time += run_time_of(attempt);
    gpu_hours += attempt.value("gpuHours", 0.0);
    if (field(attempt, "outcome") == "Failed") lost_hours += attempt.value("gpuHours", 0.0);
  }
  Json failure = diagnosis.phase == "Failed" && !attempts.empty() ? attempts.back()["failure"] : Json();
  const PodRecord* culprit = diagnosis.pod;
  return {{"kind", kind_of(job.object)},
          {"namespace", job.ns()},
          {"name", job.name()},
          {"uid", job.uid},
          {"labels", string_map(field(job.object, "metadata", "labels"))},
          {"runtime", text(field(job.object, "spec", "runtimeRef", "name"))},
          {"submitter", text_or_null(job.submitter)},
          {"managed", job.managed()},
          {"study", study_reference(job)},
          {"phase", diagnosis.phase},
          {"reason", diagnosis.note.reason},
          {"message", mask_text(diagnosis.note.message)},
          {"since", time_json(diagnosis.note.since)},
          {"stuck", diagnosis.stuck},
          {"culprit", culprit == nullptr ? Json()
                                         : Json{{"pod", culprit->pod.name},
                                                {"rank", culprit->blamed_rank()},
                                                {"node", text_or_null(culprit->pod.node)}}},
          {"failure", std::move(failure)},
          {"warnings", warnings_view(job)},
          {"deleted", job.deleted_at != 0},
          {"deletedAt", time_json(job.deleted_at)},
          {"createdAt", time_json(job.created_at)},
          {"startedAt", time_json(started)},
          {"finishedAt", time_json(job.outcome ? job.outcome->note.since : 0)},
          {"runSeconds", static_cast<double>(run_time) / kSecond},
          {"progress", progress_view(job)},
          {"restarts", job.earlier_restarts + job.job_set_restarts() + job_restarts_of(job) +
                           (job.is_legacy() ? restarts_of(job) : 0)},
          {"gpuHours", rounded_hours(gpu_hours)},
          {"gpusHeld", gpus_held},
          {"gpuHoursLost", rounded_hours(lost_hours)},
          {"attempts", std::move(attempts)},
          {"pods", std::move(pods)},
          {"position", job.position}};
}

Json desired_view(const Job& job) {
  const Json desired = desired_objects(job);
  Json observed = Json::array();
  Json found = Json::array();
  const auto compare = [&](const char* kind, const Json& ours, const Json& theirs, const std::string& path) {
    for (Json difference : differences(ours, theirs, path)) {
      difference["kind"] = kind;
      found.push_back(std::move(difference));
    }
  };
  if (!job.job_set.is_null() && !job.has_stand_in()) {
    observed.push_back(job.job_set);
    if (!desired.empty())
      compare(names::kJobSet, comparable_job_set(desired.front()), comparable_job_set(job.job_set), "");
  }
  if (Json service = service_for(job.job_set); !job.service.is_null() && !service.is_null()) {
    service["spec"] = job.service;
    const Json& wanted = entry(desired, names::kService, "kind");
    if (!wanted.is_null()) compare(names::kService, field(wanted, "spec"), job.service, "spec");
    observed.push_back(std::move(service));
  }
  return masked({{"job", job.object},
                 {"desired", desired},
                 {"desiredStatus", desired_status(job)},
                 {"observed", std::move(observed)},
                 {"jobSetDeleted", job.job_set_gone},
                 {"differences", std::move(found)},
                 {"renderError", text_or_null(job.pin ? job.pin->error.message : "")}});
}

}  // namespace trainledger::reduce
