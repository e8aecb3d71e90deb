#include <fmt/core.h>

#include <algorithm>
#include <set>

#include <re2/re2.h>
#include <deque>
#include "api/routes.h"
#include "services/engine/history.h"
#include "services/json/utf8.h"
#include "services/model/mask.h"
#include "services/model/ranks.h"
#include "services/model/strings.h"
#include "services/reduce/attempts.h"

namespace trainledger::api {
namespace {

constexpr Millis kFirstLogPause = 20;
// Of a larger job only the first ranks are shown, unless a pod or rank is asked for.
constexpr size_t kMaxSources = 64;

// After this much a search gives its thread back for a moment.
constexpr size_t kSearchedAtOnce = size_t{32} << 20U;
constexpr size_t kLeastChunkBytes = size_t{16} << 10U;

// Reads the chosen containers' output piece by piece, as the response is sent, and merges it by time.
class LogReader {
 public:
  LogReader(const Call& call, const storage::JobRow& row)
      : backing_(call.backing),
        caller_(call.caller),
        job_(call.load(row)),
        pod_(call.text("pod")),
        container_(call.text("container")),
        rank_(call.number("rank", 0, INT32_MAX)),
        attempt_(call.number("attempt", 1, INT32_MAX)),
        tail_(call.number("tail", 0, 1'000'000)),
        follow_(call.flag("follow").value_or(false)),
        first_attempt_(job_.attempt_count()) {
    if (const std::string pattern = call.text("grep"); !pattern.empty()) {
      constexpr size_t kLongestPattern = 1024;
      if (pattern.size() > kLongestPattern)
        throw Error(Code::kBadRequest, fmt::format("grep: a pattern may have {} bytes", kLongestPattern));
      if (!grep_.emplace(pattern, RE2::Quiet).ok()) throw Error(Code::kBadRequest, "grep: " + grep_->error());
      first_attempt_ = 0;
    }
    if (sources().empty() && job_.archived_count > 0 && (attempt_ ? attempt_ <= job_.archived_count : !pod_.empty()))
      go_back_to_archived_attempt();
    const auto chosen = sources();
    const bool selects = !pod_.empty() || !container_.empty() || rank_ || attempt_;
    if (chosen.empty() && selects && !follow_)
      throw Error(Code::kNotFound, "the job has no such pod, rank, container or attempt");
    prefixed_ = chosen.size() > 1 || grep_;
    expects_any_pod_ = follow_ && !selects && !grep_;
  }

  std::optional<std::string> next() {
    const bool may_grow = follow_ && ((!job_.outcome && job_.stop_reason().empty()) || job_.has_live_pod());

    // Decided when there is a pod to read, since a new job has no JobSet to tell how many it will have.
    if (!job_.pods.empty() && std::exchange(expects_any_pod_, false)) {
      int64_t expected = 0;
      for (const ReplicatedJob& replicated : job_.job_set.spec->replicated_jobs) expected += replicated.pod_count();
      prefixed_ = sources().size() > 1 || expected != 1;
    }
    if (std::string piece = grep_ ? search(sources()) : merge(sources()); !piece.empty() || is_searching_) return piece;
    if (!may_grow) return std::nullopt;

    // The caller pauses after an empty piece; then everything is looked at again.
    for (auto& [key, reading] : readings_) reading.drained = false;
    if (!backing_.platform.scope(caller_, engine::Permission::kReadOutput, job_.ns())
             .admits(job_.ns(), job_.created_at))
      return std::nullopt;
    storage::scan(backing_.store, job_.uid, job_.position, [&](const Event& event) {
      reduce::reduce(job_, event);
      return true;
    });
    return "";
  }

  bool is_waiting() const { return !is_searching_; }

  // Whether a container that has run has left nothing to read, though nobody erased it.
  bool misses_output() const { return misses_output_ && !has_output_ && !job_.output_erased; }

 private:
  struct Source {
    const reduce::PodRecord* record;
    const Container* container;
  };

  struct Reading {
    bool begun = false;
    bool drained = false;
    std::string cursor;
    std::deque<TimedLines::value_type> lines;
  };

  void go_back_to_archived_attempt() {
    reduce::Job earlier = engine::load_job_with_pod(backing_.store, job_.uid, job_.position,
                                                    [&](const reduce::PodRecord& record) { return is_chosen(record); });
    if (earlier.uid.empty()) return;
    earlier.output_erased = job_.output_erased;
    job_ = std::move(earlier);
    follow_ = false;
  }

  bool holds_rank(const reduce::PodRecord& record) const {
    return reduce::is_trainer_pod(job_, record.pod) &&
           (*rank_ / record.processes == record.pod.index || record.blamed_rank() == *rank_);
  }

  bool is_chosen(const reduce::PodRecord& record) const {
    if ((rank_ && !holds_rank(record)) || (!pod_.empty() && record.pod.name != pod_)) return false;
    return attempt_ ? record.attempt == *attempt_ : !pod_.empty() || record.attempt >= first_attempt_;
  }

  std::vector<Source> sources() const {
    std::vector<Source> found;
    for (const reduce::PodRecord* record : reduce::sorted_pods(job_)) {
      if (!is_chosen(*record) ||
          (!grep_ && found.size() >= kMaxSources && record->attempt == found.back().record->attempt))
        continue;
      for (const Container& container : record->pod.containers) {
        if (container_.empty() || container.name == container_) found.push_back({record, &container});
      }
    }
    return found;
  }

  // Always the oldest of the sources' next lines.
  std::string merge(const std::vector<Source>& sources) {
    std::vector<Reading*> readings;
    readings.reserve(sources.size());
    for (const Source& source : sources)
      readings.push_back(&readings_[source.record->pod.uid + "/" + source.container->name]);
    const size_t chunk_bytes = std::max(kPieceBytes / std::max<size_t>(sources.size(), 1), kLeastChunkBytes);
    std::string piece;
    while (piece.size() < kPieceBytes) {
      std::optional<size_t> oldest;
      for (size_t i = 0; i < sources.size(); ++i) {
        Reading& reading = *readings[i];
        while (reading.lines.empty() && !reading.drained) read(sources[i], reading, chunk_bytes);
        if (!reading.lines.empty() && (!oldest || reading.lines.front().first < readings[*oldest]->lines.front().first))
          oldest = i;
      }
      if (!oldest) break;
      append(sources[*oldest], readings[*oldest]->lines.front().second, piece);
      readings[*oldest]->lines.pop_front();
    }
    return mask_text(to_utf8(piece));
  }

  // One source after another. Lines are masked first, so that a pattern cannot be used to guess a secret.
  std::string search(const std::vector<Source>& sources) {
    std::string piece;
    size_t searched = 0;
    for (const Source& source : sources) {
      Reading& reading = readings_[source.record->pod.uid + "/" + source.container->name];
      while (!reading.drained) {
        is_searching_ = piece.size() >= kPieceBytes || searched >= kSearchedAtOnce;
        if (is_searching_) return piece;
        read(source, reading, 4 * kPieceBytes);
        std::string text;
        for (const auto& [time, line] : std::exchange(reading.lines, {}))
          text += line.ends_with('\n') ? line : line + "\n";
        searched += text.size() + kLeastChunkBytes;
        text = mask_text(to_utf8(text));
        for (std::string_view rest = text; !rest.empty();) {
          std::string_view line = take_line(rest);
          line = line.substr(0, line.find_first_of("\r\n"));
          if (!RE2::PartialMatch({line.data(), line.size()}, *grep_)) continue;
          piece += fmt::format("[attempt {}] ", source.record->attempt);
          append(source, line, piece);
        }
      }
    }
    is_searching_ = false;
    return piece;
  }

  void append(const Source& source, std::string_view line, std::string& piece) const {
    const Pod& pod = source.record->pod;
    if (prefixed_)
      piece += fmt::format("[{}] ", pod.containers.size() > 1 ? pod.name + "/" + source.container->name : pod.name);
    piece += line;
    if (prefixed_ && !line.ends_with('\n')) piece += '\n';
  }

  void read(const Source& source, Reading& reading, size_t bytes) {
    constexpr size_t kLinesSearchedForRank = 100'000;
    const bool first = !std::exchange(reading.begun, true);
    const bool shared = rank_ && source.record->processes > 1;
    // The last lines of one rank may lie far back among those of the others.
    const bool seeks_tail = shared && first && tail_;
    do {
      auto chunk = backing_.platform.read_output(
          caller_, {job_, *source.record, source.container->name, reading.cursor,
                    seeks_tail ? std::optional(std::max(*tail_, kLinesSearchedForRank)) : tail_, bytes});
      if (!chunk) chunk = {.lines = first ? saved_lines(source) : TimedLines(), .cursor = reading.cursor};
      has_output_ = has_output_ || !chunk->lines.empty();
      reading.cursor = chunk->cursor;
      reading.drained = !chunk->more;
      for (auto& [time, line] : chunk->lines) {
        if (shared) line = lines_of_rank(line, *rank_, /*unmarked=*/true);
        if (!line.empty()) reading.lines.emplace_back(time, std::move(line));
        if (seeks_tail && reading.lines.size() > *tail_) reading.lines.pop_front();
      }
    } while (seeks_tail && !reading.drained);
  }

  // All that is left of a pod that is gone is what the log kept.
  TimedLines saved_lines(const Source& source) {
    const reduce::PodRecord& record = *source.record;
    if (!record.saved_output || record.saved_output->container != source.container->name) {
      misses_output_ = misses_output_ || (!record.live() && record.started_at != 0);
      return {};
    }
    TimedLines lines;
    const std::string whole = record.saved_output->text.value_or("");
    const std::string_view saved = last_lines(whole, tail_.value_or(SIZE_MAX));
    for (const auto line : split(saved, '\n')) lines.emplace_back(record.ended_at, std::string(line) + "\n");
    return lines;
  }

  const Backing& backing_;
  engine::Caller caller_;
  reduce::Job job_;
  std::string pod_;
  std::string container_;
  std::optional<int64_t> rank_;
  std::optional<int64_t> attempt_;
  std::optional<size_t> tail_;
  bool follow_;
  int64_t first_attempt_;
  std::optional<RE2> grep_;
  bool is_searching_ = false;
  bool prefixed_ = false;
  bool expects_any_pod_ = false;
  bool misses_output_ = false;
  bool has_output_ = false;
  std::map<std::string, Reading> readings_;  // By pod and container.
};

}  // namespace

Response get_logs(const Call& call) {
  call.find_job();  // The right to read output alone is not enough.
  const auto reader = std::make_shared<LogReader>(call, call.find_job(engine::Permission::kReadOutput));
  const auto first = reader->next();
  if (!first && reader->misses_output())
    throw Error(Code::kGone, "the output is gone: its pods were deleted, or their files are not in the data directory");
  Response response{.body = first.value_or(""),
                    .content_type = "text/plain; charset=utf-8",
                    .pause = call.backing.platform.output_poll_interval()};
  if (!first) return response;
  // A local job's first lines are shown at once. The looks then grow apart, up to the platform's interval.
  const Millis longest = response.pause;
  if (call.backing.needs_no_network) response.pause = kFirstLogPause;
  response.more = [reader, longest, began = engine::wall_time(), due = Millis{0}]() mutable {
    const Millis now = engine::wall_time();
    if (now < due && now >= due - longest) return std::optional(std::string());
    auto piece = reader->next();
    due = piece && piece->empty() && reader->is_waiting() ? now + std::min(longest, (now - began) / 50) : 0;
    return piece;
  };
  return response;
}

}  // namespace trainledger::api
