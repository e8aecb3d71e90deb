#include "services/model/event.h"

#include <fmt/core.h>

#include <array>

#include "services/model/error.h"
#include "services/model/objects.h"
#include "services/model/strings.h"

namespace trainledger {
namespace {

// In the order of EventType.
constexpr std::array kTypeNames = {
    "store.created",       "settings.changed", "resource.observed",  "resource.deleted", "log.pruned",
    "object.observed",     "object.deleted",   "observation.missed", "job.pinned",       "job.finished",
    "progress.reported",   "samples.recorded", "output.saved",       "timer.fired",      "effect.done",
    "effect.failed",       "output.erased",    "pods.listed",        "study.observed",   "study.deleted",
    "study.pinned",        "study.finished",   "study.resumed",      "study.exhausted",  "study.timer.fired",
    "study.effect.failed", "trial.drawn",      "trial.observed",     "trial.changed",    "trial.judged",
    "trial.lost",          "trial.finished"};
static_assert(kTypeNames.size() == static_cast<size_t>(EventType::kTrialFinished) + 1);

}  // namespace

const char* name_of(EventType type) { return kTypeNames.at(static_cast<size_t>(type)); }

EventType parse_event_type(std::string_view name, int64_t version) {
  for (size_t i = 0; i < kTypeNames.size(); ++i) {
    if (name == kTypeNames[i] && version >= 1 && version <= kEventVersion) return static_cast<EventType>(i);
  }
  throw Error(Code::kBadRequest,
              fmt::format("event type \"{}\" version {} is unknown; a newer release of trainledger may have written it",
                          shorten(name, 64), version));
}

bool belongs_to_job(EventType type) { return type >= EventType::kObjectObserved && type < EventType::kStudyObserved; }

bool belongs_to_study(EventType type) { return type >= EventType::kStudyObserved; }

Json event_json(const Event& event) {
  Json line = {{"position", event.position},  {"time", format_time(event.time)}, {"stream", event.stream},
               {"type", name_of(event.type)}, {"version", event.version},        {"body", event.body}};
  if (!event.actor.empty()) line["actor"] = event.actor;
  return line;
}

Event read_event(Json line) {
  const auto require = [](bool present, const char* what) {
    if (!present) throw Error(Code::kBadRequest, fmt::format("an event needs {}", what));
  };
  Event event{.position = integer(field(line, "position")),
              .time = time_of(field(line, "time")),
              .stream = text(field(line, "stream")),
              .actor = text(field(line, "actor"))};
  require(event.position > 0, "a \"position\" of 1 or more");
  require(event.time > 0, "a \"time\" in RFC 3339");
  require(!event.stream.empty(), "a \"stream\"");
  require(field(line, "body").is_object(), "a \"body\" that is an object");
  const int64_t version = integer(field(line, "version"));
  event.type = parse_event_type(text(field(line, "type")), version);
  event.version = static_cast<int>(version);
  event.body = std::move(line["body"]);
  return event;
}

}  // namespace trainledger
