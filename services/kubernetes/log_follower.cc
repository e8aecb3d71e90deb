#include "services/kubernetes/log_follower.h"

#include <poll.h>
#include <spdlog/spdlog.h>
#include <sys/resource.h>
#include "services/engine/clock.h"
#include "services/json/utf8.h"
#include "services/kubernetes/kept_output.h"

namespace trainledger::kubernetes {
namespace {

// What the streams have brought is committed together at this interval.
constexpr Millis kReadInterval = 500;
constexpr size_t kCommitBytes = size_t{1} << 20U;
// For the containers that are left without a stream.
constexpr Millis kPollInterval = 3 * kSecond;
// After this a stream is opened again, since a connection may die unnoticed.
constexpr Millis kLongestSilence = 5 * kMinute;
constexpr Millis kLastWordsWait = kSecond;
constexpr int kTriesAtEnd = 4;

size_t most_open_streams() {
  constexpr rlim_t kMostStreams = 4096;
  rlimit files{};
  ::getrlimit(RLIMIT_NOFILE, &files);
  files.rlim_cur = std::max(files.rlim_cur, std::min(files.rlim_max, 2 * kMostStreams));
  ::setrlimit(RLIMIT_NOFILE, &files);
  return std::min(files.rlim_cur / 2, kMostStreams);
}

}  // namespace

// All that is lost, and made again from the store, if a commit fails.
struct LogFollower::Reading {
  std::optional<output::OutputReader> reader;
  std::string cursor;  // It may be ahead of what is durable.
  std::unique_ptr<system::OpenResponse> response;
  std::optional<LogCutter> cutter;  // Of that response.
  Millis heard_at = 0;
  bool is_fresh = false;  // The response may hold what came with its head.
};

// While it is `busy` it belongs to a request's thread, and otherwise to the one that reads the streams.
struct LogFollower::Followed {
  WantedLog wanted;
  std::unique_ptr<Reading> reading;
  int64_t restarts_read = 0;
  int tries_at_end = 0;
  BackOff back_off;
  Millis due_at = 0;
  bool done = false;

  // These are guarded by the mutex.
  Status status;
  Millis ended_at = 0;
  bool busy = false;

  bool is_for_study() const { return wanted.rules && wanted.rules->trial; }
  LogQuery query() const {
    LogQuery next = wanted.query;
    next.cursor = reading->cursor;
    return next;
  }
  void close() {
    reading->response.reset();
    reading->cutter.reset();
    due_at = engine::wall_time() + back_off.next();
  }
};

LogFollower::LogFollower(Client& client, const storage::Store& store, Sink sink, storage::OutputBudget budget)
    : client_(client),
      store_(store),
      sink_(std::move(sink)),
      budget_(budget),
      most_streams_(most_open_streams()),
      thread_([this](const std::stop_token& stop) { run(stop); }) {}

LogFollower::~LogFollower() { stop(); }

void LogFollower::stop() {
  thread_ = {};
  requests_.stop();
}

void LogFollower::follow(const std::string& key, Status status, const std::function<WantedLog()>& describe) {
  const std::lock_guard lock(mutex_);
  auto found = followed_.find(key);
  if (found == followed_.end()) {
    WantedLog wanted = describe();
    if (const auto job = finished_.find(wanted.stream); job != finished_.end() && job->second.contains(key)) return;
    found = followed_.emplace(key, std::make_shared<Followed>(Followed{.wanted = std::move(wanted)})).first;
    has_news_ = true;
  }
  Followed& followed = *found->second;
  if (status.ended && followed.ended_at == 0) {
    followed.ended_at = engine::wall_time();
    has_news_ = true;
  }
  status.ended = followed.ended_at != 0;
  followed.status = status;
  if (has_news_) wake_.notify_one();
}

bool LogFollower::has(const std::string& key) {
  const std::lock_guard lock(mutex_);
  return followed_.contains(key);
}

void LogFollower::keep_only(const std::function<bool(const std::string&)>& is_live) {
  const std::lock_guard lock(mutex_);
  std::erase_if(finished_, [&](const auto& item) { return !is_live(item.first); });
  for (const auto& [key, followed] : followed_) {
    if (followed->status.ended || is_live(followed->wanted.stream)) continue;
    followed->status.ended = true;
    followed->ended_at = engine::wall_time();
  }
}

void LogFollower::run(const std::stop_token& stop) {
  while (!stop.stop_requested()) {
    if (read_streams(start_due_work())) continue;
    std::unique_lock lock(mutex_);
    if (followed_.empty()) wake_.wait(lock, stop, [this] { return has_news_; });
    wake_.wait_for(lock, stop, std::chrono::milliseconds(kReadInterval), [this] { return has_news_; });
    has_news_ = false;
  }
}

// Returns the streams that are open.
LogFollower::Streams LogFollower::start_due_work() {
  const std::lock_guard lock(mutex_);
  const Millis now = engine::wall_time();
  Streams streams;
  size_t open = 0;
  std::erase_if(followed_, [&](const auto& item) {
    const Followed& followed = *item.second;
    if (followed.busy ? !followed.status.ended : followed.reading && followed.reading->response) ++open;
    if (followed.busy || !followed.done) return false;
    finished_[followed.wanted.stream].insert(item.first);
    return true;
  });
  for (const auto& [key, followed] : followed_) {
    if (followed->busy) continue;
    const Status status = followed->status;
    if (const Reading* reading = followed->reading.get(); reading != nullptr && reading->response) {
      // A deleted pod's last words can be had only from the stream, so that is given a moment to end by itself.
      const Millis silence = now - std::max(reading->heard_at, followed->ended_at);
      if (silence < (status.ended ? kLastWordsWait : kLongestSilence)) {
        streams.emplace_back(followed, status);
        continue;
      }
      followed->close();
    }
    // The end is read at once, for the pod may be deleted soon.
    if (now < followed->due_at && (!status.ended || followed->tries_at_end > 0)) continue;
    followed->busy = true;
    const bool may_stream = !status.ended && open < most_streams_;
    open += may_stream ? 1 : 0;
    requests_.add(key, [this, one = followed, status, may_stream](const std::stop_token& stop) {
      work_on(*one, status, may_stream, stop);
    });
  }
  return streams;
}

// True if there is more to do at once.
bool LogFollower::read_streams(const Streams& streams) {
  std::vector<pollfd> sockets;
  sockets.reserve(streams.size());
  for (const auto& [followed, status] : streams)
    sockets.push_back({followed->reading->response->descriptor(), POLLIN, 0});
  ::poll(sockets.data(), sockets.size(), 0);
  engine::Inputs inputs;
  std::vector<Followed*> unsettled;
  size_t bytes = 0;
  const auto commit = [&] {
    bool durable = true;
    try {
      if (!inputs.empty()) sink_(std::exchange(inputs, {}));
    } catch (const Error&) {
      durable = false;  // The loop has said why.
    }
    for (Followed* followed : std::exchange(unsettled, {})) {
      if (durable) {
        followed->wanted.query.cursor = followed->reading->cursor;
      } else {
        followed->close();
        followed->reading.reset();
      }
    }
    bytes = 0;
  };
  bool more = false;
  for (size_t i = 0; i < streams.size(); ++i) {
    const auto& [followed, status] = streams[i];
    Reading& reading = *followed->reading;
    if (!std::exchange(reading.is_fresh, false) && sockets[i].revents == 0) continue;
    bool is_over = true, has_ended = false;
    try {
      const std::string block = reading.response->take();
      reading.cutter->receive(block);
      bytes += block.size();
      is_over = has_ended = reading.response->has_ended();
    } catch (const std::runtime_error& error) {
      spdlog::debug("the output of pod {}: {}", followed->wanted.pod_uid, error.what());
    }
    reading.heard_at = engine::wall_time();
    LogPage page = reading.cutter->take_page(has_ended);
    more = more || page.more || (is_over && status.ended);
    if (!page.lines.empty()) followed->back_off.reset();
    add_page(*followed, status, std::move(page), inputs);
    if (is_over) followed->close();
    unsettled.push_back(followed.get());
    if (bytes >= kCommitBytes) commit();
  }
  commit();
  return more;
}

void LogFollower::work_on(Followed& followed, Status status, bool may_stream, const std::stop_token& stop) {
  followed.tries_at_end += status.ended ? 1 : 0;
  try {
    if (followed.reading || prepare(followed)) catch_up(followed, status, may_stream, stop);
  } catch (const Error& error) {
    const bool is_forbidden = error.code() == Code::kForbidden;
    const bool gives_up =
        status.ended && (is_forbidden || followed.tries_at_end >= kTriesAtEnd) && !stop.stop_requested();
    spdlog::debug("the output of pod {}: {}", followed.wanted.pod_uid, error.what());
    followed.reading.reset();
    followed.due_at =
        engine::wall_time() + (is_forbidden && !status.ended ? kLongestSilence : followed.back_off.next());
    followed.done = gives_up && !followed.is_for_study();
    try {
      // The trial's result waits for this.
      const WantedLog& wanted = followed.wanted;
      if (gives_up && followed.is_for_study()) {
        sink_({engine::Report{wanted.stream,
                              SamplesRecorded{wanted.pod_uid,
                                              wanted.query.container,
                                              wanted.query.cursor,
                                              {},
                                              true,
                                              "its output could not be read: " + shorten(error.what(), 500)}}});
        followed.done = true;
      }
    } catch (const Error& refusal) {
      spdlog::debug("{}", refusal.what());
    }
  }
  const std::lock_guard lock(mutex_);
  followed.busy = false;
  // Otherwise it waits for the next round, so that a thousand openings do not make a thousand rounds.
  if (!followed.done && followed.status.ended != status.ended) {
    has_news_ = true;
    wake_.notify_one();
  }
}

// Finds the place up to which the output is in the store. False if that is its end.
bool LogFollower::prepare(Followed& followed) {
  WantedLog& wanted = followed.wanted;
  storage::OutputQuery query{wanted.stream, wanted.pod_uid, wanted.query.container, INT64_MAX, /*backwards=*/true};
  auto row = store_.output(query);
  followed.done = row && row->ended && !followed.is_for_study();
  if (followed.done) return false;
  if (row && time_of_cursor(row->cursor) >= time_of_cursor(wanted.query.cursor)) wanted.query.cursor = row->cursor;
  auto reading = std::make_unique<Reading>();
  reading->cursor = wanted.query.cursor;
  if (wanted.rules) reading->reader.emplace(*wanted.rules);
  // What a line means may depend on the first lines, and on those just before it.
  std::string latest;
  for (; row && wanted.rules && latest.size() < output::kWarmUpBytes; row = store_.output(query)) {
    latest.insert(0, row->lines);
    query.offset = row->start;
  }
  if (const auto first = row && wanted.rules ? store_.output({query.stream, query.pod, query.container}) : std::nullopt)
    latest.insert(0, first->lines);
  if (wanted.rules) reading->reader->read(lines_in(latest));
  followed.reading = std::move(reading);
  return true;
}

void LogFollower::catch_up(Followed& followed, Status status, bool may_stream, const std::stop_token& stop) {
  if (status.restarts > followed.restarts_read) {
    read_whole(followed, status, /*previous=*/true, stop);
    followed.restarts_read = status.restarts;
  }
  Reading& reading = *followed.reading;
  if (!may_stream) {
    read_whole(followed, status, /*previous=*/false, stop);
    followed.done = status.ended;
    followed.due_at = engine::wall_time() + kPollInterval;
    return;
  }
  const HttpResponse response =
      client_.open(reading.cutter.emplace(followed.query()).request(/*follow=*/true), reading.response, stop);
  reading.heard_at = engine::wall_time();
  reading.is_fresh = true;
  if (response.status == 404 || response.status == 400) return followed.close();
  if (!response.ok()) response.raise();
}

void LogFollower::read_whole(Followed& followed, Status status, bool previous, const std::stop_token& stop) {
  LogQuery query = followed.query();
  query.previous = previous;
  LogCutter cutter(query);
  const auto flush = [&](bool finished, bool is_last) {
    engine::Inputs inputs;
    add_page(followed, status, cutter.take_page(finished), inputs, is_last);
    submit(followed, std::move(inputs));
  };
  const auto receive = [&](std::string_view bytes) {
    cutter.receive(bytes);
    if (cutter.has_full_page()) flush(false, false);
    return true;
  };
  const HttpResponse response = client_.stream(cutter.request(/*follow=*/false), receive, stop);
  const bool is_missing = response.status == 404 || response.status == 400;
  if (!response.ok() && !is_missing) response.raise();
  // With no row, a reader is told that the output is gone, and not that it was empty.
  if (is_missing && followed.reading->cursor.empty() && status.ended && !previous) followed.wanted.kept = false;
  flush(previous || status.ended, status.ended && !previous);
}

void LogFollower::submit(Followed& followed, engine::Inputs inputs) {
  if (!inputs.empty()) sink_(std::move(inputs));
  followed.wanted.query.cursor = followed.reading->cursor;
}

// The samples and the lines go into one commit, so that a restart neither repeats nor misses any.
void LogFollower::add_page(Followed& followed, Status status, LogPage page, engine::Inputs& inputs, bool is_last) {
  const WantedLog& wanted = followed.wanted;
  Reading& reading = *followed.reading;
  if (page.lines.empty() && !is_last) return;
  SamplesRecorded recorded{.pod = wanted.pod_uid,
                           .container = wanted.query.container,
                           .cursor = page.cursor,
                           .end = is_last && followed.is_for_study()};
  if (reading.reader) {
    recorded.samples = reading.reader->read(page.lines);
    recorded.tensorboard = wanted.rules->of_tensorboard;
    if (status.thinned)
      output::thin_samples(recorded.samples, wanted.rules->trial ? wanted.rules->trial->objective : "");
  }
  if (wanted.query.tail && reading.cursor.empty() && (page.more || page.lines.size() >= *wanted.query.tail)) {
    page.lines.emplace(page.lines.begin(), page.lines.front().first,
                       fmt::format("[trainledger: only the last {} lines were kept]\n", *wanted.query.tail));
  }
  reading.cursor = page.cursor;
  if (wanted.kept) {
    inputs.emplace_back(storage::OutputPiece{wanted.stream, wanted.pod_uid, wanted.query.container,
                                             stored_form(page.lines), page.cursor, is_last, budget_});
  }
  if (!recorded.samples.empty() || recorded.end)
    inputs.emplace_back(engine::Report{wanted.stream, std::move(recorded)});
}

}  // namespace trainledger::kubernetes
