#include <fmt/core.h>

#include "api/rest_api.h"
#include "api/routes.h"
#include "services/model/report_id.h"
#include "services/model/strings.h"
#include "services/render/manifest.h"
#include "services/system/crypto.h"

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

std::string namespace_or_default(const Call& call) { return text_or(call.text("namespace"), "default"); }

std::vector<render::SourceFile> files_in(const Call& call) {
  if (!call.request.header("content-type").starts_with(kFilesType))
    return {{text_or(call.text("filename"), "request"), call.request.body}};
  std::vector<render::SourceFile> files;
  const Json body = parse_json(call.request.body, "the request");
  for (const Json& file : field(body, "files"))
    files.push_back({text_or(field(file, "name"), "request"), text(field(file, "content"))});
  return files;
}

// `report` is the body of the event, or null if there is nothing to record.
void record_progress(engine::Engine& engine, const engine::ObjectRef& job, Json report) {
  const reduce::Job* found = nullptr;
  for (const char* kind : {names::kTrainJob, names::kPyTorchJob, names::kJaxJob}) {
    if (found != nullptr && (job.uid.empty() || job.uid == found->uid)) break;
    if (const reduce::Job* named = engine.job_named(job.ns, job.name, kind)) found = named;
  }
  if (found == nullptr) throw Error(Code::kNotFound, fmt::format("job {}/{} was not found", job.ns, job.name));
  if (!job.uid.empty() && job.uid != found->uid)
    throw Error(Code::kForbidden, "this token belongs to an earlier job of that name");
  if (!report.is_null()) engine.submit(engine::Report{found->uid, EventType::kProgressReported, std::move(report)});
}

// Answers with `body` and the position, once `task` is durable. No thread waits for that if the server allows, so
// any number of callers can share a commit.
Response when_durable(const Call& call, std::function<void(engine::Engine&)> task, std::string body) {
  const auto answer = [](std::string echo, Position position) {
    return Response{.body = std::move(echo), .headers = {{"Trainledger-Position", std::to_string(position)}}};
  };
  engine::Loop* loop = call.backing.loop;
  if (!call.request.takes_later_answer) return answer(std::move(body), loop->call(std::move(task)));
  return {.later = [loop, answer, task = std::move(task), body = std::move(body)](Reply reply) mutable {
    loop->post(std::move(task), [answer, reply = std::move(reply), body = std::move(body)](
                                    Position position, const std::exception_ptr& failure) mutable {
      try {
        if (failure) std::rethrow_exception(failure);
        reply(answer(std::move(body), position));
      } catch (const Error& error) {
        reply(error_response(error));
      }
    });
  }};
}

Response review(const Call& call, bool mutate) {
  if (!call.request.over_tls) throw Error(Code::kNotFound, "the admission hooks are served only on the TLS listener");
  const Json body = parse_json(call.request.body, "the AdmissionReview");
  const Json& request = field(body, "request");
  if (text(field(request, "uid")).empty()) throw Error(Code::kBadRequest, "request.uid: is required");
  Json response = call.backing.platform.review(request, mutate, call.text("secret"));
  response["uid"] = request["uid"];
  return json_response(
      {{"apiVersion", "admission.k8s.io/v1"}, {"kind", "AdmissionReview"}, {"response", std::move(response)}});
}

}  // namespace

Response validate_admission(const Call& call) { return review(call, /*mutate=*/false); }

Response mutate_admission(const Call& call) { return review(call, /*mutate=*/true); }

Response apply(const Call& call) {
  const bool dry_run = call.flag("dryRun").value_or(false);
  const engine::Applied applied = call.backing.platform.apply(
      call.caller,
      render::read_manifests(files_in(call), namespace_or_default(call), {.name_seed = system::random_hex(8)}),
      dry_run);
  return json_response(
      {{"items", applied.items}, {"warnings", applied.warnings}, {"dryRun", dry_run}, {"position", applied.position}});
}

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
    engine.submit(engine::Report{job.stream, EventType::kOutputErased, Json::object(), call.caller.name});
  });
  platform.discard_output(engine::pod_uids_of(call.backing.store, job.stream));
  return written(position);
}

Response delete_study(const Call& call) {
  return written(call.backing.platform.remove(call.caller, named_object(call, /*study=*/true)));
}

Response stop_trial(const Call& call) {
  const storage::StudyRow study = call.find_study();
  const Json trial = parse_json(find_trial(call, study, call.text("trial")).view, "a stored trial");
  const auto conflict = [&](const char* why) {
    return Error(Code::kConflict, fmt::format("trial {} {}", call.text("trial"), why));
  };
  if (!trial["finishedAt"].is_null()) throw conflict("has finished");
  if (!flag(field(parse_json(study.view, "a stored study"), "managed")))
    throw conflict("belongs to another controller");
  const auto jobs = trial["job"].is_null() ? std::vector<storage::JobRow>()
                                           : call.backing.store.jobs({.uid = text(trial["job"]), .deleted = false});
  if (jobs.empty()) throw conflict("has no job yet; try again when it has");
  return written(
      call.backing.platform.stop_trial(call.caller, {jobs[0].kind, jobs[0].ns, jobs[0].name, jobs[0].stream}));
}

Response delete_resource(const Call& call) {
  const std::string kind =
      call.choice("kind", {names::kClusterRuntime, names::kRuntime, names::kConfigMap, names::kSecret, names::kClaim});
  return written(call.backing.platform.remove(
      call.caller, {kind, kind == names::kClusterRuntime ? "" : namespace_or_default(call), call.text("name")}));
}

Response report_progress(const Call& call) {
  engine::ObjectRef job{names::kTrainJob, call.text("namespace"), call.text("name")};
  job.uid = call.backing.platform.authorize_report(call.token, job.ns, job.name);
  if (call.backing.loop == nullptr) throw Error(Code::kForbidden, "the store is read-only");
  Json body;
  try {
    body = parse_json(call.request.body, "the report");
  } catch (const Error& error) {
    throw Error(Code::kInvalid, error.what());
  }
  if (!body.is_object()) throw Error(Code::kInvalid, "the report must be a JSON object");
  const Json& status = field(body, "trainerStatus");
  Json report;
  if (!status.is_null()) {
    sample_from_report(status);
    report["trainerStatus"] =
        pick(status, {"progressPercentage", "estimatedRemainingSeconds", "metrics", "lastUpdatedTime"});
    if (const Json& id = field(body, "reportId"); !id.is_null()) {
      if (!parse_report_id(text(id)))
        throw Error(FieldErrors{{"reportId", "must be up to 32 letters and digits, a slash and a number from 1"}});
      report["reportId"] = id;
    }
  }
  return when_durable(
      call,
      [job = std::move(job), report = std::move(report)](engine::Engine& engine) mutable {
        record_progress(engine, job, std::move(report));
      },
      dump(body));
}

}  // namespace trainledger::api
