#include "services/kubernetes/watcher.h"

#include <spdlog/spdlog.h>

#include "services/engine/clock.h"
#include "services/json/reading.h"
#include "services/model/error.h"
#include "services/model/strings.h"

namespace trainledger::kubernetes {
namespace {

// A watch of Events gets no bookmarks, so its end is the only sign of life.
constexpr int64_t kWatchSeconds = 120;
static_assert(kWatchSeconds * kSecond < kWatchIdleTimeout);
constexpr int kCatchUpRounds = 5;
// A watch of a second that brings fewer changes than this was not held up by a backlog.
constexpr size_t kBacklog = 100;
constexpr Millis kResyncInterval = kHour;
constexpr Millis kAbsentRetry = 5 * kSecond;
constexpr Millis kShortestGap = 2 * kSecond;
constexpr size_t kMaxLineBytes = size_t{16} << 20U;

}  // namespace

void Watcher::run(const Sink& sink, const std::string& cursor, const std::function<bool()>& may_list,
                  const std::stop_token& stop) {
  highest_version_ = parse_integer(cursor).value_or(0);
  if (kind_.resumable && !cursor.empty()) catch_up(sink, cursor, stop);
  while (!may_list() && sleep_for(5, stop)) {
  }

  std::string version;
  BackOff back_off;
  for (Millis listed_at = 0; !stop.stop_requested();) {
    const Millis began = engine::wall_time();
    try {
      if (began - listed_at > kResyncInterval) {
        version = list(sink, stop);
        listed_at = began;
      }
      watch(sink, version, kWatchSeconds, stop);
      // A server that ends each watch at once must not be hammered.
      if (engine::wall_time() - began < kSecond) sleep_for(back_off.next(), stop);
    } catch (const Error& error) {
      if (stop.stop_requested()) return;
      // Without bookmarks a quiet watch falls behind, though it has missed nothing.
      if (error.code() == Code::kGone && kind_.kind == names::kEvent && state_ == State::kWatching &&
          listed_at != began) {
        listed_at = 0;
        continue;
      }
      const Millis now = engine::wall_time();
      if (state_ == State::kWatching) blind_since_ = now - heard_at_ >= kWatchIdleTimeout ? heard_at_.load() : now;
      const Code code = error.code();
      const bool unserved = code == Code::kNotFound || code == Code::kForbidden;
      if (unserved || code == Code::kGone || contains(error.what(), "Too large resource version")) listed_at = 0;
      missed_events_ = missed_events_ || listed_at == 0;
      if (code == Code::kNotFound) version_index_ = (version_index_ + 1) % kind_.api_versions.size();
      if (code == Code::kNotFound && version_index_ != 0) continue;
      enter(code == Code::kNotFound      ? State::kAbsent
            : unserved                   ? State::kForbidden
            : state_ == State::kStarting ? State::kStarting
                                         : State::kBroken,
            code == Code::kNotFound ? "the cluster does not have this kind" : error.what());
      sleep_for(unserved ? kAbsentRetry : back_off.next(), stop);
    }
    if (engine::wall_time() - began > 30 * kSecond || (state_ == State::kWatching && heard_at_ > began + kSecond))
      back_off.reset();
  }
}

// Short watches until one has few updates. A cluster that is never quiet, or does not remember, is left to the list.
void Watcher::catch_up(const Sink& sink, std::string version, const std::stop_token& stop) {
  for (int round = 0; round < kCatchUpRounds && !stop.stop_requested(); ++round) {
    try {
      if (watch(sink, version, 1, stop) < kBacklog) return;
    } catch (const Error& error) {
      if (error.code() < Code::kTooManyRequests) return;
      sleep_for(kSecond, stop);
    }
  }
}

std::string Watcher::list(const Sink& sink, const std::stop_token& stop) {
  engine::Listed listed{kind_.logged_kind(), ns_};
  bool rewound = false;
  std::string version;
  client_.list(
      kind_.request(api_version(), ns_, {}),
      [&](Json& page) {
        note_recovery(sink);
        version = text(field(page, "metadata", "resourceVersion"));
        rewound = parse_integer(version).value_or(0) < highest_version_;
        engine::Inputs inputs;
        for (Json& item : page["items"]) {
          auto seen = kind_.observe(item, api_version(), /*deleted=*/false);
          if (!seen) continue;
          seen->listed = true;
          seen->rewound = rewound;
          if (kind_.kind != names::kEvent) listed.uids.insert(seen->uid);
          inputs.emplace_back(std::move(*seen));
        }
        if (!inputs.empty()) sink(std::move(inputs));
      },
      stop);
  // Only a whole list shows what is missing.
  highest_version_ = parse_integer(version).value_or(0);
  listed.version = rewound ? 0 : highest_version_;
  sink({std::move(listed), engine::Cursor{cursor_name(), version}});
  heard_at_ = engine::wall_time();
  enter(State::kWatching);
  sink({});  // Wakes the engine, which may have been waiting for this list.
  return version;
}

size_t Watcher::watch(const Sink& sink, std::string& version, int64_t seconds, const std::stop_token& stop) {
  size_t changes = 0;
  std::string unread;
  const auto receive = [&](std::string_view bytes) {
    heard_at_ = engine::wall_time();
    unread += bytes;
    if (unread.size() > kMaxLineBytes) throw Error(Code::kGone, "a watch event is too large to read");
    const size_t whole = unread.rfind('\n') + 1;
    engine::Inputs inputs;
    std::string reached = version;
    std::exception_ptr failure;
    try {
      for (const auto line : split(std::string_view(unread).substr(0, whole), '\n')) take(line, reached, inputs);
    } catch (const Error&) {
      failure = std::current_exception();
    }
    unread.erase(0, whole);
    changes += inputs.size();
    if (reached != version) {
      note_recovery(sink);
      if (kind_.resumable) inputs.emplace_back(engine::Cursor{cursor_name(), reached});
      sink(std::move(inputs));
      version = reached;
      highest_version_ = parse_integer(version).value_or(0);
    }
    if (failure) std::rethrow_exception(failure);

    return true;
  };
  // After a break a short watch comes first: it takes in the backlog, or shows that the version has expired.
  const bool probing = state_ == State::kBroken;
  const StringMap query = {{"watch", "true"},
                           {"allowWatchBookmarks", "true"},
                           {"resourceVersion", version},
                           {"timeoutSeconds", std::to_string(probing ? 1 : seconds)}};
  const HttpResponse response = client_.stream(kind_.request(api_version(), ns_, query), receive, stop);
  if (!response.ok()) response.raise();
  if (probing) {
    note_recovery(sink);
    enter(State::kWatching);
  }
  return changes;
}

void Watcher::take(std::string_view line, std::string& version, engine::Inputs& inputs) const {
  if (trim(line).empty()) return;
  Json event;
  try {
    event = parse_api_json(line, "a watch event");
  } catch (const Error& error) {
    throw Error(Code::kGone, error.what());  // Watching again from the same version would meet it again.
  }
  const std::string& type = text(field(event, "type"));
  if (type == "ERROR")
    HttpResponse{static_cast<int>(integer(field(event, "object", "code"), 500)), dump(field(event, "object"))}.raise();
  version = text_or(field(event, "object", "metadata", "resourceVersion"), version);
  if (type.empty() || type == "BOOKMARK") return;
  if (auto seen = kind_.observe(event["object"], api_version(), type == "DELETED"))
    inputs.emplace_back(std::move(*seen));
}

// Before what was missed is taken in, while the jobs that it ends are still unfinished.
void Watcher::note_recovery(const Sink& sink) {
  const Millis now = engine::wall_time();
  if (kind_.essential && blind_since_ != 0 && (missed_events_ || now - blind_since_ >= kShortestGap)) {
    sink({engine::Gap{blind_since_, now, ns_}});
  }
  blind_since_ = 0;
  missed_events_ = false;
}

void Watcher::enter(State state, const std::string& problem) {
  const bool had_problem = std::exchange(has_problem_, !problem.empty());
  const bool changed = state_.exchange(state) != state;
  if (!problem.empty() && (changed || !had_problem))
    spdlog::log(state == State::kAbsent ? spdlog::level::info : spdlog::level::warn, "{}{} is not watched: {}",
                kind_.kind, ns_.empty() ? "" : " in " + ns_, problem);
  if (problem.empty() && had_problem) spdlog::info("{} is watched again", kind_.kind);
}

}  // namespace trainledger::kubernetes
