#include "services/server/notifications.h"
#include <fmt/core.h>
#include <re2/re2.h>
#include "services/codec/events.h"
#include "services/model/mask.h"
#include "services/projections/jobs.h"
#include "services/reduce/decide.h"

namespace trainledger::server {
namespace {

struct News {
  const char* type = nullptr;  // nullptr if there is none.
  std::string reason;
  std::string message;
};

// A container's termination message may be the end of its output.
std::string without_termination_message(std::string text) {
  static const RE2 kMessage(R"((?s)( failed: \w+, exit code -?\d+(?: in container [\w-]+)?): .*)", RE2::Latin1);
  RE2::Replace(&text, kMessage, R"(\1)");
  return text;
}

News news_of_job(const Event& event, JobSummary job) {
  if (const auto* decision = body_as<RecoveryDecided>(event.body)) {
    if (decision->advice || !decision->retries || !fails_attempt(decision->trouble)) return {};
    return {"recovery", decision->reason, without_termination_message(decision->evidence) + ": " + decision->verdict};
  }
  if (const auto* outcome = body_as<JobFinished>(event.body)) {
    if (outcome->succeeded || outcome->note.reason == reasons::kDeleted) return {};
    if (job.failure) job.failure->hide_output(&job.message);
    return {"failure", job.reason, without_termination_message(job.message)};
  }
  return {"stall", reasons::kStalled, "its pods run, but it makes no progress"};
}

// Chat services read these three as markup.
std::string as_chat_text(const std::string& text) {
  return replace_all(replace_all(replace_all(text, "&", "&amp;"), "<", "&lt;"), ">", "&gt;");
}

Json notification_with(const Event& event, const News& news, const std::string& subject) {
  const std::string message = mask_text(news.message);
  return {{"id", event.position}, {"time", format_time(event.time)},
          {"type", news.type},    {"reason", news.reason},
          {"message", message},   {"text", as_chat_text(fmt::format("{} of {}: {}", news.type, subject, message))}};
}

}  // namespace

Json notification_of(const storage::Store& store, const LogRecord& record) {
  constexpr std::array kTypes = {JobFinished::kType, RecoveryDecided::kType, TimerFired::kType, NodeRecorded::kType};
  if (std::ranges::count(kTypes, record.type) == 0) return nullptr;
  const Event event = codec::decode_event(record);
  if (const auto* recorded = body_as<NodeRecorded>(event.body)) {
    const NodeRecord& node = recorded->record;
    if (recorded->change != NodeChange::kQuarantined || !node.quarantine) return nullptr;
    Json notification =
        notification_with(event, {"quarantine", "Quarantined", node.quarantine->reason}, "node " + node.name);
    notification["node"] = {
        {"name", node.name},
        {"until", node.quarantine->until == 0 ? Json() : Json(format_time(node.quarantine->until))}};
    return notification;
  }
  const auto* timer = body_as<TimerFired>(event.body);
  if (body_as<Unreadable>(event.body) != nullptr || (timer != nullptr && timer->name != reduce::kStallTimer))
    return nullptr;
  const auto rows = store.jobs({.uid = event.stream});
  if (rows.empty()) return nullptr;
  const JobSummary job = projections::job_without_pods_in(rows.front());
  const News news = news_of_job(event, job);
  if (news.type == nullptr) return nullptr;
  Json notification = notification_with(event, news, fmt::format("{} {}/{}", job.kind, job.ns, job.name));
  notification["job"] = {{"kind", job.kind},
                         {"namespace", job.ns},
                         {"name", job.name},
                         {"uid", job.uid},
                         {"study", job.study ? Json(job.study->name) : Json()}};
  return notification;
}

}  // namespace trainledger::server
