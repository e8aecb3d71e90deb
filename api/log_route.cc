#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "api/routes.h"
#include "services/model/mask.h"
#include "services/model/strings.h"
#include "services/reduce/attempts.h"

namespace trainledger::api {
namespace {

// Of a larger job only the first ranks are shown, unless a pod or rank is asked for.
constexpr size_t kMaxSources = 64;

// Reads the chosen containers' output piece by piece, as the response is sent.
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
    const auto chosen = sources();
    const bool selects = !pod_.empty() || !container_.empty() || rank_ || attempt_;
    if (chosen.empty() && selects && !follow_)
      throw Error(Code::kNotFound, "the job has no such pod, rank, container or attempt");
    prefixed_ = chosen.size() > 1;
    expects_any_pod_ = follow_ && !selects;
  }

  std::optional<std::string> next() {
    const bool may_grow = follow_ && ((!job_.outcome && job_.stop_reason().empty()) || job_.has_live_pod());
    // Decided when there is a pod to read, since a new job has no JobSet to tell how many it will have.
    if (!job_.pods.empty() && std::exchange(expects_any_pod_, false)) {
      int64_t expected = 0;
      for (const Json& replicated : replicated_jobs(job_.job_set)) expected += pod_count(replicated);
      prefixed_ = sources().size() > 1 || expected != 1;
    }
    for (const Source& source : sources()) {
      const std::string key = source.record->pod.uid + "/" + source.container;
      while (!drained_.contains(key)) {
        if (std::string piece = read(source, key); !piece.empty()) return piece;
      }
    }
    if (!may_grow) return std::nullopt;
    // The caller pauses after an empty piece; then everything is looked at again.
    drained_.clear();
    if (!backing_.platform.scope(caller_, engine::Permission::kReadOutput, job_.ns())
             .admits(job_.ns(), job_.created_at))
      return std::nullopt;
    storage::scan(backing_.store, job_.uid, job_.position, [&](const Event& event) {
      reduce::reduce(job_, event);
      return true;
    });
    return "";
  }

 private:
  struct Source {
    const reduce::PodRecord* record;
    std::string container;
  };

  bool is_chosen(const reduce::PodRecord& record) const {
    if (!pod_.empty()) return record.pod.name == pod_;
    if (rank_ && (record.pod.index != *rank_ || !reduce::is_trainer_pod(job_, record.pod))) return false;
    return attempt_ ? record.attempt == *attempt_ : record.attempt >= first_attempt_;
  }

  std::vector<Source> sources() const {
    std::vector<Source> found;
    for (const reduce::PodRecord* record : reduce::sorted_pods(job_)) {
      if (!is_chosen(*record) || (found.size() >= kMaxSources && record->attempt == found.back().record->attempt))
        continue;
      for (const Container& container : record->pod.containers) {
        if (container_.empty() || container.name == container_) found.push_back({record, container.name});
      }
    }
    return found;
  }

  std::string read(const Source& source, const std::string& key) {
    const bool first = !cursors_.contains(key);
    auto chunk = backing_.platform.read_output(caller_, {job_, *source.record, source.container, cursors_[key], tail_});
    if (!chunk) {
      // All that is left of a pod that is gone is what the log kept.
      const Json& saved = source.record->saved_output;
      const bool use_saved = first && field(saved, "container") == source.container;
      chunk = {.text = use_saved ? std::string(last_lines(text(field(saved, "text")), tail_.value_or(SIZE_MAX))) : "",
               .cursor = cursors_[key]};
    }
    cursors_[key] = chunk->cursor;
    if (!chunk->more) drained_.insert(key);
    std::string output = mask_text(to_utf8(chunk->text));
    if (!prefixed_) return output;
    const Pod& pod = source.record->pod;
    const std::string prefix = pod.containers.size() > 1 ? pod.name + "/" + source.container : pod.name;
    std::string lines;
    for (const auto line : split(output, '\n')) lines += fmt::format("[{}] {}\n", prefix, line);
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
  bool prefixed_ = false;
  bool expects_any_pod_ = false;
  StringMap cursors_;
  std::set<std::string> drained_;
};

}  // namespace

Response get_logs(const Call& call) {
  call.find_job();  // The right to read output alone is not enough.
  const auto reader = std::make_shared<LogReader>(call, call.find_job(engine::Permission::kReadOutput));
  const auto first = reader->next();
  Response response{.body = first.value_or(""),
                    .content_type = "text/plain; charset=utf-8",
                    .pause = call.backing.platform.output_poll_interval()};
  if (first) response.more = [reader] { return reader->next(); };
  return response;
}

}  // namespace trainledger::api
