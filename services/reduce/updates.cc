#include "services/kinds/replicas.h"
#include "services/reduce/attempts.h"
#include "services/reduce/folds.h"

namespace trainledger::reduce {
namespace {

bool changes_pod(const Job& job, const Observation& seen, ObjectState& state) {
  Pod* given = std::get_if<Pod>(&state);
  // Each replica is alone in its Job, so only its owner can tell its rank.
  if (job.is_legacy() && given != nullptr)
    given->index = legacy::rank_of(job.object.spec->replicas, given->replicated_job, given->job_index);
  if (seen.kind == names::kReplicaPod && given != nullptr) given->job_set = job.uid;
  const auto known = job.pods.find(seen.uid);
  if (known == job.pods.end()) return given != nullptr && !is_archived(job, *given);
  const PodRecord& record = known->second;
  if (record.gone) return false;
  const Pod& pod = given != nullptr ? *given : state.emplace<Pod>(record.pod);
  // The clearing away of a finished job's pods is no part of its history.
  if (job.outcome && record.pod.ended() && !record.pod.unnumbered && pod.containers == record.pod.containers)
    return false;
  return seen.deleted || pod != record.pod;
}

bool changes_warning(const Job& job, const Warning& warning) {
  const auto known = job.warnings.find(warning_key(warning));
  return known == job.warnings.end() || known->second.last_at < warning.last_at;
}

bool changes_node(const Job& job, const Observation& seen) {
  const auto known = job.node_problems.find(seen.name);
  const bool has_problem = known != job.node_problems.end() && known->second.until == 0;
  return seen.deleted ? has_problem : !has_problem || known->second.note != std::get<Note>(seen.state);
}

// `state` comes in as seen, null for an inferred deletion, and leaves as it should be logged.
bool changes_job(const Job& job, const Observation& seen, ObjectState& state) {
  if (is_training_kind(seen.kind) || seen.kind == names::kTrialJob)
    return job.deleted_at == 0 && trim_known_spec(state, job.object, seen.deleted);
  if (seen.kind == names::kJobSet) {
    const bool is_current = seen.uid == job.job_set.uid();
    if (is_current ? job.job_set_gone : seen.inferred) return false;
    // A JobSet that is cleared away unseen, after its job has finished, changes nothing.
    return !(job.outcome && seen.inferred && !job.managed()) && trim_known_spec(state, job.job_set, seen.deleted);
  }
  if (seen.kind.ends_with(names::kPod)) return changes_pod(job, seen, state);
  if (seen.kind == names::kEvent) return !seen.deleted && changes_warning(job, std::get<Warning>(state));
  if (seen.kind == names::kNode) return changes_node(job, seen);
  if (seen.kind == names::kService)
    return seen.deleted ? job.service.has_value() : job.service != state_as<ServiceSpec>(state);
  if (seen.kind == names::kWorkload)
    return !job.outcome && (seen.deleted ? job.workload.has_value() : job.workload != std::get<Workload>(state));
  return !seen.deleted;
}

}  // namespace

ObjectUpdate update_of(const Observation& seen, ObjectState state) {
  return {seen.kind, seen.name, seen.uid, std::move(state), seen.version, seen.inferred};
}

std::optional<ObjectUpdate> update_from(const Job& job, const Observation& seen) {
  ObjectState state = seen.state;
  if (!changes_job(job, seen, state)) return std::nullopt;
  return update_of(seen, std::move(state));
}

}  // namespace trainledger::reduce
