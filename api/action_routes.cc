#include <fmt/core.h>

#include "api/routes.h"
#include "services/model/strings.h"
#include "services/projections/studies.h"
#include "services/projections/trials.h"

// The routes that act on one object that exists: suspend, resume, stop, erase and delete.
namespace trainledger::api {
namespace {

// The platform decides whether the caller may write, so what the log has is looked at only for the kind.
engine::ObjectRef named_object(const Call& call, bool study) {
  const std::string kind = call.kind(study);
  engine::ObjectRef ref{text_or(kind, study ? names::kExperiment : names::kTrainJob), call.text("namespace"),
                        call.text("name"), call.text("uid")};
  const storage::JobQuery query{
      .uid = ref.uid, .ns = ref.ns, .name = ref.name, .kind = kind, .deleted = false, .newest_first = true, .limit = 1};
  for (const auto& row : study ? call.backing.store.studies(query) : call.backing.store.jobs(query))
    ref.kind = row.kind;
  return ref;
}

engine::ObjectRef job_ref(const Call& call) { return named_object(call, /*study=*/false); }

Response written(Position position) { return json_response({{"position", position}}); }

}  // namespace

Response suspend_job(const Call& call) {
  return written(call.backing.platform.set_suspended(call.caller, job_ref(call), true));
}

Response resume_job(const Call& call) {
  return written(call.backing.platform.set_suspended(call.caller, job_ref(call), false));
}

Response delete_job(const Call& call) { return written(call.backing.platform.remove(call.caller, job_ref(call))); }

Response erase_output(const Call& call) {
  const storage::JobRow job = call.find_job();
  engine::Platform& platform = call.backing.platform;
  platform.authorize_erasure(call.caller, {job.kind, job.ns, job.name, job.stream});
  if (call.backing.loop == nullptr) throw Error(Code::kForbidden, "the store is read-only");
  const Position position = call.backing.loop->call([&](engine::Engine& engine) {
    const reduce::Job* found = engine.is_live(job.stream) ? engine.job(job.stream) : nullptr;
    if (found != nullptr && ((!found->outcome && found->stop_reason().empty()) || found->has_live_pod()))
      throw Error(Code::kConflict, fmt::format("job {}/{} has not ended, so more output may come", job.ns, job.name));
    engine.submit(engine::Report{job.stream, OutputErased{}, call.caller.name});
  });
  platform.discard_output(engine::pod_uids_of(call.backing.store, job.stream));
  return written(position);
}

Response delete_study(const Call& call) {
  return written(call.backing.platform.remove(call.caller, named_object(call, /*study=*/true)));
}

Response stop_trial(const Call& call) {
  const storage::StudyRow study = call.find_study();
  const TrialSummary trial = projections::trial_in(find_trial(call, study, call.text("trial")));
  const auto conflict = [&](const char* why) {
    return Error(Code::kConflict, fmt::format("trial {} {}", call.text("trial"), why));
  };
  if (trial.finished_at != 0) throw conflict("has finished");
  if (!projections::study_in(study).managed) throw conflict("belongs to another controller");
  const auto jobs = trial.job.empty() ? std::vector<storage::JobRow>()
                                      : call.backing.store.jobs({.uid = trial.job, .deleted = false});
  if (jobs.empty()) throw conflict("has no job yet; try again when it has");
  return written(
      call.backing.platform.stop_trial(call.caller, {jobs[0].kind, jobs[0].ns, jobs[0].name, jobs[0].stream}));
}

Response delete_resource(const Call& call) {
  const std::string kind =
      call.choice("kind", {names::kClusterRuntime, names::kRuntime, names::kConfigMap, names::kSecret, names::kClaim});
  return written(call.backing.platform.remove(
      call.caller, {kind, kind == names::kClusterRuntime ? "" : call.namespace_or_default(), call.text("name")}));
}

}  // namespace trainledger::api
