#include <fmt/core.h>

#include "api/routes.h"
#include "services/codec/events.h"
#include "services/json/mask.h"
#include "services/model/mask.h"
#include "services/model/strings.h"

namespace trainledger::api {
namespace {

constexpr int64_t kDefaultEvents = 1000;
constexpr int64_t kMaxEvents = 10'000;
constexpr size_t kFollowPage = 64;
constexpr Millis kHeartbeat = 10 * kSecond;

// Reads the log onwards, as far as one caller may see it.
class EventReader {
 public:
  EventReader(const Call& call, Position after)
      : backing_(call.backing), token_(call.token), stream_(call.text("stream")), after_(after) {}

  Position position() const { return after_; }
  void go_back_to(Position after) { after_ = after; }

  // Empty only at the end of the log.
  std::vector<Json> next(size_t limit) {
    std::vector<Json> visible;
    while (visible.empty()) {
      auto page =
          stream_.empty() ? backing_.store.events(after_, limit) : backing_.store.stream_events(stream_, after_, limit);
      if (page.empty()) break;
      after_ = page.back().position;
      filter(page, visible);
    }
    return visible;
  }

 private:
  // Access is asked for again for each page: a stream can outlast a token or a role.
  void filter(const std::vector<LogRecord>& page, std::vector<Json>& visible) const {
    engine::Platform& platform = backing_.platform;
    const engine::Caller caller = platform.authenticate(token_);
    const storage::Scope jobs = platform.scope(caller, engine::Permission::kListJobs, "");
    const auto is_of_study = [](const LogRecord& event) {
      return codec::stream_kind_of(event.type) == codec::StreamKind::kStudy;
    };
    const bool has_studies = std::ranges::any_of(page, is_of_study);
    const storage::Scope studies =
        has_studies ? platform.scope(caller, engine::Permission::kListStudies, "") : storage::Scope();
    std::map<std::string, std::vector<storage::JobRow>> rows;
    const auto job_of = [&](const LogRecord& event) -> const storage::JobRow* {
      const auto [found, added] = rows.try_emplace(event.stream);
      if (added)
        found->second = is_of_study(event) ? backing_.store.studies({.scope = studies, .uid = event.stream})
                                           : backing_.store.jobs({.scope = jobs, .uid = event.stream});
      return found->second.empty() ? nullptr : &found->second.front();
    };
    for (const LogRecord& event : page) {
      const bool sees_all = is_of_study(event) ? studies.everything
                            : codec::stream_kind_of(event.type) == codec::StreamKind::kJob
                                ? jobs.everything
                                : jobs.admits("", 0, names::kTrainJob);
      if (!sees_all && job_of(event) == nullptr) continue;
      if (event.type == NodeRecorded::kType && !jobs.everything) continue;
      Json shown = parse_json(codec::export_line(event), "a stored event");
      Json& body = shown["body"];
      body.erase("template");  // A ConfigMap's text, which the reader may have no right to.
      if (event.type == LogPruned::kType && !jobs.everything) body = pick(body, {"holes"});
      if (event.type == ResourceObserved::kType &&
          !platform.may_read_runtimes(caller, namespace_of(field(body, "object"))))
        continue;
      if (event.type == OutputSaved::kType) {
        const storage::JobRow* job = job_of(event);
        if (job == nullptr ||
            !platform.scope(caller, engine::Permission::kReadOutput, job->ns).admits(job->ns, job->created_at)) {
          body.erase("text");
          body.erase("cause");
        }
      }
      visible.push_back(masked(std::move(shown)));
    }
  }

  const Backing& backing_;
  std::string token_;
  std::string stream_;
  Position after_;
};

Response follow(const EventReader& start) {
  auto more = [reader = start, page = size_t{1},
               sent_at = engine::wall_time()]() mutable -> std::optional<std::string> {
    std::string piece;
    size_t count = 0;
    for (const Json& event : reader.next(page)) {
      if (piece.size() >= kPieceBytes) {
        reader.go_back_to(integer(event["position"]) - 1);
        break;
      }
      piece += fmt::format("id: {}\ndata: {}\n\n", integer(event["position"]), dump(event));
      ++count;
    }
    // As many as would fill a piece, if they are like these.
    if (count != 0) page = std::clamp<size_t>(count * kPieceBytes / piece.size(), 1, kFollowPage);
    const Millis now = engine::wall_time();
    if (piece.empty() && now - sent_at >= kHeartbeat) piece = ": still here\n\n";
    if (!piece.empty()) sent_at = now;
    return piece;
  };
  return {.content_type = "text/event-stream", .headers = {{"Cache-Control", "no-cache"}}, .more = std::move(more)};
}

}  // namespace

Response list_events(const Call& call) {
  // A browser that reconnects repeats the URL, and says in this header where it was.
  const Position after =
      parse_integer(call.request.header("last-event-id")).value_or(call.number("after", 0, INT64_MAX).value_or(0));
  const Position head = call.backing.store.head().position;
  if (after < 0 || after > head)
    throw Error(Code::kGone, fmt::format("after: position {} is not in this log, which ends at {}", after, head));
  const bool skips_holes = call.choice("pruned", {"skip"}) == "skip" || !call.text("stream").empty();
  if (const Position horizon = after == 0 || skips_holes ? 0 : storage::horizon_of(call.backing.store);
      after < horizon) {
    throw Error(
        Code::kGone,
        fmt::format("after: events after position {} have been pruned, the last of them at {}; go on from there, "
                    "or add pruned=skip to read what is left",
                    after, horizon));
  }
  const auto limit = static_cast<size_t>(call.number("limit", 1, kMaxEvents).value_or(kDefaultEvents));
  EventReader reader(call, after);
  if (call.flag("follow").value_or(false)) return follow(reader);
  Json items = reader.next(limit);
  return json_response(
      {{"items", std::move(items)}, {"position", reader.position()}, {"head", std::max(head, reader.position())}});
}

}  // namespace trainledger::api
