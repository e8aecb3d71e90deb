#include "services/codec/observations.h"

#include <algorithm>

#include "services/codec/objects.h"
#include "services/json/utf8.h"
#include "services/kinds/manifests.h"
#include "services/model/strings.h"

namespace trainledger {
namespace {

constexpr size_t kMaxMessageBytes = 2048;

Note note_of(const Json& source, std::string_view time_key = "lastTransitionTime") {
  return {text(field(source, "reason")), shorten(text(field(source, "message")), kMaxMessageBytes),
          time_of(field(source, time_key))};
}

std::optional<Exit> exit_of(const Json& state) {
  const Json& ended = field(state, "terminated");
  if (!ended.is_object()) return std::nullopt;
  const Note note = note_of(ended, "finishedAt");
  return Exit{integer(field(ended, "exitCode")), note.reason, note.message, time_of(field(ended, "startedAt")),
              note.since};
}

const Json& legacy_owner(const Json& pod) {
  static const Json kNone;
  for (const Json& owner : field(pod, "metadata", "ownerReferences")) {
    if (is_legacy_kind(kind_of(owner))) return owner;
  }
  return kNone;
}

// The MPI operator's launcher belongs to a batch Job, and only its labels name its MPIJob.
bool is_stock_launcher(const Json& pod) {
  return label_of(pod, names::kOperatorLabel) == names::kMpiOperator &&
         label_of(pod, names::kJobRoleLabel) == names::kMpiLauncher && label_of(pod, names::kJobSetNameLabel).empty();
}

Pod project_pod(const Json& object) {
  const Json& metadata = field(object, "metadata");
  const Json& status = field(object, "status");
  const auto label = [&](const char* key) {
    return text_or(field(metadata, "labels", key), text(field(metadata, "annotations", key)));
  };
  Pod pod{.uid = uid_of(object),
          .name = name_of(object),
          .job_set = label(names::kJobSetUidLabel),
          .replicated_job = label(names::kReplicatedJobLabel),
          .job_index = parse_integer(label(names::kJobIndexLabel)).value_or(0),
          .index = parse_integer(label(names::kCompletionIndex)).value_or(0),
          .restart = parse_integer(label(names::kRestartLabel)).value_or(0),
          .node = text(field(object, "spec", "nodeName")),
          .phase = enum_named<PodPhase>(text_or(field(status, "phase"), "Pending")).value_or(PodPhase::kUnknown),
          .created_at = created_at(object)};
  if (const std::string& type = label_of(object, names::kReplicaTypeLabel);
      !type.empty() && !pod.replicated_job.empty()) {
    pod.unnumbered = label_of(object, names::kReplicaIndexLabel).empty();
  } else if (const Json& owner = legacy_owner(object); !owner.is_null() || is_stock_launcher(object)) {
    pod.job_set = text(field(owner, "uid"));  // As in `stand_in_job_set`.
    pod.replicated_job = or_else(type, label_of(object, names::kJobRoleLabel));
    // The MPI operator may count its launcher in the label, but never in the name.
    const bool is_mpi_worker = kind_of(owner) == names::kMpiJob && pod.replicated_job == "worker";
    const std::string index =
        is_mpi_worker ? pod.name.substr(pod.name.rfind('-') + 1) : label(names::kReplicaIndexLabel);
    pod.job_index = parse_integer(index).value_or(0);
  } else if (pod.replicated_job.empty() && !label_of(object, names::kTrialLabel).empty()) {
    pod.job_set = text(field(entry(field(metadata, "ownerReferences"), names::kBatchJob, "kind"), "uid"));
    if (!pod.job_set.empty()) pod.replicated_job = names::kTrainerContainer;  // As in `as_job_set`.
  }
  describe_pod_spec(field(object, "spec"), pod);
  pod.job_restart = std::clamp<int64_t>(parse_integer(label(names::kJobRestartLabel)).value_or(0), 0, INT32_MAX);
  pod.sandbox_ready = pod.phase == PodPhase::kPending && condition(object, "PodReadyToStartContainers").is_object();

  if (pod.node.empty()) {
    pod.unscheduled = note_of(condition(object, "PodScheduled", "False"));
  } else {
    pod.scheduled_at = note_of(condition(object, "PodScheduled")).since;
    if (pod.scheduled_at == 0) pod.scheduled_at = pod.created_at;
  }
  // The timestamp is the end of the grace period.
  if (const Millis deadline = time_of(field(metadata, "deletionTimestamp")); deadline != 0) {
    const int64_t grace = std::clamp<int64_t>(integer(field(metadata, "deletionGracePeriodSeconds")), 0, INT32_MAX);
    pod.deleting_at = deadline - grace * kSecond;
  }
  pod.disruption = note_of(condition(object, "DisruptionTarget"));
  if (const Note ended = note_of(status); pod.phase == PodPhase::kFailed && !ended.reason.empty()) {
    pod.disruption = {ended.reason, ended.message, pod.disruption.since};
  }

  for (Container& container : pod.containers) {
    const Json& seen =
        entry(field(status, container.init ? "initContainerStatuses" : "containerStatuses"), container.name);
    container.waiting = note_of(field(seen, "state", "waiting"));
    if (const Json& running = field(seen, "state", "running"); running.is_object()) {
      container.running_since = std::max(time_of(field(running, "startedAt")), pod.scheduled_at);
    }
    container.exit = exit_of(field(seen, "state"));
    container.last_exit = exit_of(field(seen, "lastState"));
    container.restarts = integer(field(seen, "restartCount"));
  }
  return pod;
}

// The object without the bookkeeping that changes on every write, or that repeats the object itself.
Json project_whole(const Json& object, std::initializer_list<std::string_view> parts) {
  Json kept = pick(object, parts);
  kept.update(pick(object, {"apiVersion", "kind"}));
  Json& metadata = kept["metadata"] = pick(field(object, "metadata"), {"name", "namespace", "uid", "creationTimestamp",
                                                                       "deletionTimestamp", "labels", "annotations"});
  // Whose trial a job is.
  for (const Json& owner : field(object, "metadata", "ownerReferences")) {
    if (is_study_kind(kind_of(owner)) || kind_of(owner) == names::kTrial)
      metadata["ownerReferences"].push_back(pick(owner, {"kind", "uid"}));
  }
  if (field(metadata, "annotations").is_object()) metadata["annotations"].erase(names::kLastApplied);
  return kept;
}

Warning project_warning(const Json& object) {
  const Json& about = field(object, "involvedObject");
  Note note = note_of(object, "firstTimestamp");
  note.since = earliest(note.since, earliest(time_of(field(object, "eventTime")), created_at(object)));
  const Millis last = std::max(
      {note.since, time_of(field(object, "lastTimestamp")), time_of(field(object, "series", "lastObservedTime"))});
  return {kind_of(about), text(field(about, "name")), text(field(about, "uid")), note, last};
}

// A node's worst condition, or nothing if it is healthy. Apart from Ready, a condition that is true is a problem.
std::optional<Note> project_node(const Json& object) {
  std::optional<Note> problem;
  for (const Json& state : field(object, "status", "conditions")) {
    const std::string& type = text(field(state, "type"));
    const bool is_true = field(state, "status") == "True";
    Note note = note_of(state);
    if (type == "Ready" && !is_true) return Note{"NodeNotReady", note.message, note.since};
    const bool names_a_fault = type.ends_with("Pressure") || type.ends_with("Unavailable") ||
                               type.ends_with("Problem") || type.ends_with("Unhealthy") || type == "KernelDeadlock" ||
                               type == "ReadonlyFilesystem";
    if (names_a_fault && is_true && !problem) problem = Note{type, note.message, note.since};
  }
  return problem;
}

Workload project_workload(const Json& object) {
  Note waiting = note_of(condition(object, "QuotaReserved", "False"));
  for (const Json& check : field(object, "status", "admissionChecks")) {
    if (waiting.message.empty() && field(check, "state") != "Ready") {
      waiting.message = "admission check " + text(field(check, "name")) + ": " + note_of(check).message;
    }
  }
  return {text(field(object, "spec", "queueName")), flag(field(object, "spec", "active"), true),
          condition(object, "Admitted").is_object(), waiting, note_of(condition(object, "Evicted"))};
}

// Without the lists of trials' names, which the trials' own events tell.
Json project_study(const Json& object) {
  Json study = project_whole(object, {"spec"});
  for (const auto& item : field(object, "status").items()) {
    if (!item.key().ends_with("List") && item.key() != "lastReconcileTime") study["status"][item.key()] = item.value();
  }
  return study;
}

Json project_trial(const Json& object) {
  return {{"metadata", pick(field(object, "metadata"), {"name", "creationTimestamp"})},
          {"spec", pick(field(object, "spec"), {"parameterAssignments"})},
          {"status", pick(field(object, "status"), {"conditions", "observation", "startTime", "completionTime"})}};
}

}  // namespace

std::optional<Observation> observation_of(const Json& object, bool deleted) {
  Observation seen{.kind = kind_of(object),
                   .ns = namespace_of(object),
                   .name = name_of(object),
                   .uid = uid_of(object),
                   .version = parse_integer(text(field(object, "metadata", "resourceVersion"))).value_or(0),
                   .deleted = deleted};
  if (seen.uid.empty()) return std::nullopt;
  for (const Json& owner : field(object, "metadata", "ownerReferences"))
    seen.owners.push_back(text(field(owner, "uid")));

  const auto keep = [&](const Json& kept) { seen.state = codec::state_in(dump(kept), seen.kind); };
  if (is_training_kind(seen.kind) || seen.kind == names::kJobSet) {
    Json kept = project_whole(object, {"spec", "status"});
    if (field(kept, "status").is_object()) kept["status"].erase("lastReconcileTime");
    keep(kept);
  } else if (seen.kind == names::kRuntime || seen.kind == names::kClusterRuntime) {
    keep(project_whole(object, {"spec"}));
  } else if (seen.kind == names::kPod) {
    Pod pod = project_pod(object);
    if (pod.replicated_job.empty()) return std::nullopt;
    if (!pod.job_set.empty()) seen.owners.push_back(pod.job_set);
    if (label_of(object, names::kReplicatedJobLabel).empty()) {
      if (!label_of(object, names::kTrialLabel).empty()) seen.kind = names::kTrialPod;
      if (!legacy_owner(object).is_null() || is_stock_launcher(object)) seen.kind = names::kReplicaPod;
      if (is_stock_launcher(object)) seen.owners = {label_of(object, names::kLegacyJobLabel)};
    }
    seen.state = std::move(pod);
  } else if (is_study_kind(seen.kind)) {
    keep(project_study(object));
  } else if (seen.kind == names::kTrial) {
    keep(project_trial(object));
  } else if (seen.kind == names::kBatchJob && !label_of(object, names::kTrialLabel).empty() &&
             label_of(object, names::kJobSetNameLabel).empty()) {
    seen.kind = names::kTrialJob;
    Json kept = project_whole(object, {"spec"});
    kept["status"] =
        pick(field(object, "status"), {"conditions", "active", "succeeded", "failed", "startTime", "completionTime"});
    keep(kept);
  } else if (seen.kind == names::kBatchJob) {
    keep(Json::object());  // Kept only so that Events about it, and its pods, find their job.
  } else if (seen.kind == names::kEvent) {
    if (field(object, "type") != "Warning" || deleted || field(object, "source", "component") == names::kOurComponent)
      return std::nullopt;
    seen.owners = {seen.state.emplace<Warning>(project_warning(object)).about_uid};
  } else if (seen.kind == names::kService) {
    keep(field(object, "spec"));
  } else if (seen.kind == names::kNode) {
    const auto problem = project_node(object);
    if (!deleted) seen.state = problem.value_or(Note{});
    seen.deleted = deleted || !problem;  // A healthy node is only counted.
  } else if (seen.kind == names::kWorkload) {
    seen.state = project_workload(object);
  } else {
    return std::nullopt;
  }
  return seen;
}

}  // namespace trainledger
