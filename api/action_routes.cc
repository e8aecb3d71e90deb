#include <fmt/core.h>

#include "api/routes.h"
#include "services/model/strings.h"
#include "services/projections/studies.h"
#include "services/projections/trials.h"

// The routes that act on one object that exists: suspend, resume, scale, stop, note, erase and delete.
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

JobNoted read_notes(const Json& body) {
  constexpr size_t kMaxNotesBytes = 4096, kMaxTags = 32, kMaxTagBytes = 64;
  if (!body.is_object() || pick(body, {"notes", "tags"}).size() != body.size() || body.empty())
    throw Error(Code::kInvalid, "the request must be an object with notes, tags or both");
  JobNoted noted;
  if (body.contains("notes")) {
    if (!body["notes"].is_string() || text(body["notes"]).size() > kMaxNotesBytes)
      throw Error(FieldErrors{{"notes", fmt::format("must be text of at most {} bytes", kMaxNotesBytes)}});
    noted.notes = text(body["notes"]);
  }
  if (!body.contains("tags")) return noted;
  const Json& tags = body["tags"];
  const auto is_tag = [](const Json& tag) { return !text(tag).empty() && text(tag).size() <= kMaxTagBytes; };
  if (!tags.is_array() || tags.size() > kMaxTags || !std::all_of(tags.begin(), tags.end(), is_tag))
    throw Error(
        FieldErrors{{"tags", fmt::format("must be at most {} texts of 1 to {} bytes", kMaxTags, kMaxTagBytes)}});
  noted.tags.emplace();
  for (const Json& tag : tags) {
    if (std::ranges::count(*noted.tags, text(tag)) == 0) noted.tags->push_back(text(tag));
  }
  return noted;
}

}  // namespace

Response suspend_job(const Call& call) {
  return written(call.backing.platform.set_suspended(call.caller, job_ref(call), true));
}

Response resume_job(const Call& call) {
  return written(call.backing.platform.set_suspended(call.caller, job_ref(call), false));
}

Response scale_job(const Call& call) {
  const auto nodes = call.number("nodes", 1, INT32_MAX);
  if (!nodes) refuse("nodes", "is required");
  return written(call.backing.platform.resize(call.caller, job_ref(call), *nodes));
}

Response stop_job(const Call& call) {
  const engine::ObjectRef job = job_ref(call);
  // The suspension refuses a job that has finished, and takes one out of its queue.
  call.backing.platform.set_suspended(call.caller, job, true);
  return written(call.backing.platform.stop_job(call.caller, job));
}

Response note_job(const Call& call) {
  const storage::JobRow job = call.find_job();
  call.backing.platform.authorize(call.caller, "patch", {job.kind, job.ns, job.name, job.stream});
  const JobNoted noted = read_notes(parse_json(call.request.body, "the request"));
  return written(call.loop().submit({engine::Report{job.stream, noted, call.caller.name}}));
}

Response delete_job(const Call& call) { return written(call.backing.platform.remove(call.caller, job_ref(call))); }

Response erase_output(const Call& call) {
  const storage::JobRow job = call.find_job();
  engine::Platform& platform = call.backing.platform;
  platform.authorize(call.caller, "delete", {job.kind, job.ns, job.name, job.stream});
  const Position position = call.loop().call([&](engine::Engine& engine) {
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
  return written(call.backing.platform.stop_job(call.caller, {jobs[0].kind, jobs[0].ns, jobs[0].name, jobs[0].stream}));
}

Response delete_resource(const Call& call) {
  const std::string kind =
      call.choice("kind", {names::kClusterRuntime, names::kRuntime, names::kConfigMap, names::kSecret, names::kClaim});
  return written(call.backing.platform.remove(
      call.caller, {kind, kind == names::kClusterRuntime ? "" : call.namespace_or_default(), call.text("name")}));
}

}  // namespace trainledger::api
