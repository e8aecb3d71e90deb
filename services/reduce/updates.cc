#include "services/model/legacy.h"
#include "services/reduce/attempts.h"
#include "services/reduce/folds.h"

namespace trainledger::reduce {
namespace {

bool changes_pod(const Job& job, const Observation& seen, Json& object) {
  // Each replica is alone in its Job, so only its owner can tell its rank.
  if (job.is_legacy() && !object.is_null()) {
    Pod pod = object.get<Pod>();
    pod.index = legacy::rank_of(job.object, pod.replicated_job, pod.job_index);
    object = pod;
  }
  const auto known = job.pods.find(seen.uid);
  if (known == job.pods.end()) return !object.is_null() && !is_archived(job, object.get<Pod>());
  const PodRecord& record = known->second;
  if (record.gone) return false;
  if (object.is_null()) object = record.pod;
  const Pod pod = object.get<Pod>();
  // The clearing away of a finished job's pods is no part of its history.
  if (job.outcome && record.pod.ended() && !record.pod.unnumbered && pod.containers == record.pod.containers)
    return false;
  return seen.deleted || pod != record.pod;
}

bool changes_warning(const Job& job, const Json& object) {
  const Warning warning = object.get<Warning>();
  const auto known = job.warnings.find(warning_key(warning));
  return known == job.warnings.end() || known->second.last_at < warning.last_at;
}

bool changes_node(const Job& job, const Observation& seen) {
  const auto known = job.node_problems.find(seen.name);
  const bool has_problem = known != job.node_problems.end() && known->second.until == 0;
  return seen.deleted ? has_problem : !has_problem || Json(known->second.note) != seen.object;
}

// `object` comes in as seen, null for an inferred deletion, and leaves as it should be logged.
bool changes_job(const Job& job, const Observation& seen, Json& object) {
  if (is_training_kind(seen.kind) || seen.kind == names::kTrialJob)
    return job.deleted_at == 0 && trim_known_spec(object, job.object, seen.deleted);
  if (seen.kind == names::kJobSet) {
    const bool is_current = seen.uid == uid_of(job.job_set);
    if (is_current ? job.job_set_gone : seen.inferred) return false;
    // A JobSet that is cleared away unseen, after its job has finished, changes nothing.
    return !(job.outcome && seen.inferred && !job.managed()) && trim_known_spec(object, job.job_set, seen.deleted);
  }
  if (seen.kind == names::kPod || seen.kind == names::kTrialPod || seen.kind == names::kReplicaPod)
    return changes_pod(job, seen, object);
  if (seen.kind == names::kEvent) return !seen.deleted && changes_warning(job, object);
  if (seen.kind == names::kNode) return changes_node(job, seen);
  if (seen.kind == names::kService) return seen.deleted ? !job.service.is_null() : object != job.service;
  if (seen.kind == names::kWorkload)
    return !job.outcome && (seen.deleted ? !job.workload.is_null() : object != job.workload);
  return !seen.deleted;
}

}  // namespace

bool trim_known_spec(Json& object, const Json& known, bool deleted) {
  if (object.is_null()) object = known;
  if (uid_of(object) != uid_of(known)) return !object.is_null();
  const bool changed = object != known;
  if (field(object, "spec") == field(known, "spec")) object.erase("spec");
  return changed || deleted;
}

Json with_spec(Json object, const Json& earlier) {
  if (!object.contains("spec") && uid_of(object) == uid_of(earlier)) object["spec"] = field(earlier, "spec");
  return object;
}

Json observation_body(const Observation& seen, Json object) {
  Json body = {{"kind", seen.kind}, {"name", seen.name}, {"uid", seen.uid}, {"object", std::move(object)}};
  if (seen.version != 0) body["resourceVersion"] = seen.version;
  if (seen.inferred) body["inferred"] = true;
  return body;
}

std::optional<Json> update_from(const Job& job, const Observation& seen) {
  Json object = seen.object;
  if (!changes_job(job, seen, object)) return std::nullopt;
  return observation_body(seen, std::move(object));
}

}  // namespace trainledger::reduce
