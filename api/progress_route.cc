#include <fmt/core.h>
#include "api/rest_api.h"
#include "api/routes.h"
#include "services/codec/objects.h"
#include "services/model/report_id.h"

namespace trainledger::api {
namespace {

constexpr size_t kMaxBatch = 1000;

// A report without a status has nothing to record.
void record_progress(engine::Engine& engine, const engine::ObjectRef& job, std::vector<ProgressReported> reports) {
  const reduce::Job* found = nullptr;
  static const auto kKinds = kinds_where(is_training_kind);
  for (const auto& kind : kKinds) {
    if (found != nullptr && (job.uid.empty() || job.uid == found->uid)) break;
    if (const reduce::Job* named = engine.job_named(job.ns, job.name, kind)) found = named;
  }
  if (found == nullptr) throw Error(Code::kNotFound, fmt::format("job {}/{} was not found", job.ns, job.name));
  if (!job.uid.empty() && job.uid != found->uid)
    throw Error(Code::kForbidden, "this token belongs to an earlier job of that name");
  const std::string uid = found->uid;
  for (ProgressReported& report : reports) {
    if (!report.trainer_status.is_null()) engine.submit(engine::Report{uid, std::move(report)});
  }
}

// Answers with `body` and the position, once `task` is durable. No thread waits for that if the server allows, so
// any number of callers can share a commit.
Response when_durable(const Call& call, std::function<void(engine::Engine&)> task, std::string body) {
  const auto answer = [](std::string echo, Position position) {
    return Response{.body = std::move(echo), .headers = {{"Trainledger-Position", std::to_string(position)}}};
  };
  engine::Loop* loop = &call.loop();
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

ProgressReported read_report(const Json& body) {
  if (!body.is_object()) throw Error(Code::kInvalid, "the report must be a JSON object");
  const Json& status = field(body, "trainerStatus");
  if (status.is_null() && !field(body, "checkpoint").is_null())
    throw Error(FieldErrors{{"checkpoint", "needs a trainerStatus beside it"}});
  ProgressReported report;
  if (!status.is_null()) {
    report.trainer_status =
        text_of(status.is_object()
                    ? pick(status, {"progressPercentage", "estimatedRemainingSeconds", "metrics", "lastUpdatedTime"})
                    : status);
    codec::sample_from_report(report.trainer_status);
    if (const Json& id = field(body, "reportId"); !id.is_null()) {
      if (!parse_report_id(text(id)))
        throw Error(FieldErrors{{"reportId", "must be up to 32 letters and digits, a slash and a number from 1"}});
      report.report_id = text(id);
    }
    if (const Json& checkpoint = field(body, "checkpoint"); !checkpoint.is_null()) {
      if (!is_checkpoint_path(text(checkpoint)))
        throw Error(FieldErrors{
            {"checkpoint", fmt::format("must be a path of at most {} bytes, on one line and with no secret in it",
                                       kMaxCheckpointBytes)}});
      report.checkpoint = text(checkpoint);
    }
  }
  return report;
}

}  // namespace

Response report_progress(const Call& call) {
  engine::ObjectRef job{names::kTrainJob, call.text("namespace"), call.text("name")};
  job.uid = call.backing.platform.authorize_report(call.token, job.ns, job.name);
  Json body;
  try {
    body = parse_json(call.request.body, "the report");
  } catch (const Error& error) {
    throw Error(Code::kInvalid, error.what());
  }
  const bool is_batch = body.contains("reports");
  if (!is_batch && call.request.body.size() > kSmallBodyBytes)
    throw Error(Code::kTooLarge, fmt::format("one report may take {} KiB", kSmallBodyBytes >> 10U));
  if (is_batch && (!body["reports"].is_array() || body["reports"].size() > kMaxBatch))
    throw Error(FieldErrors{{"reports", fmt::format("must be a list of at most {} reports", kMaxBatch)}});
  std::vector<ProgressReported> reports;
  if (!is_batch) reports.push_back(read_report(body));
  for (const Json& one : field(body, "reports")) reports.push_back(read_report(one));
  std::string answer = dump(is_batch ? Json{{"accepted", reports.size()}} : body);
  return when_durable(
      call,
      [job = std::move(job), reports = std::move(reports)](engine::Engine& engine) mutable {
        record_progress(engine, job, std::move(reports));
      },
      std::move(answer));
}

}  // namespace trainledger::api
